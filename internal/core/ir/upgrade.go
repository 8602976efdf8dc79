package ir

// upgrades has the step that leads from each old version to the next. It fills in what the
// compiler of that version did not write, wherever the zero value would be wrong.
var upgrades = [Version]func(*Program){
	1: addTraits,
}

// upgrade brings a program of any known version to the newest.
func upgrade(p *Program) {
	for ; p.Version < Version; p.Version++ {
		upgrades[p.Version](p)
	}
}

// traitsByPack has what version 1 told from a pack's name.
var traitsByPack = map[string]Traits{
	"http":    {HTTP: true},
	"shell":   {Shell: true},
	"browser": {Resident: true},
	"memory":  {Memory: true},
}

func addTraits(p *Program) {
	for _, agent := range p.Agents {
		for _, use := range agent.Packs {
			for i := range use.Pack.Tools {
				use.Pack.Tools[i].Traits = traitsByPack[use.Pack.Name]
			}
		}
	}
}
