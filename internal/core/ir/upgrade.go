package ir

import (
	"bytes"
	"encoding/json"
	"slices"
)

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

// UpgradesTo reports whether encoded is what an earlier release compiled from the same source as p.
// How that release described the packs does not count, nor do the lines of the caps.
func UpgradesTo(encoded []byte, p *Program) bool {
	var header struct{ Version int }
	if json.Unmarshal(encoded, &header) != nil || header.Version >= Version {
		return false
	}
	earlier, err := Decode(encoded)
	return err == nil && bytes.Equal(withBarePacks(*earlier), withBarePacks(*p))
}

func withBarePacks(p Program) []byte {
	p.Agents = slices.Clone(p.Agents)
	for i := range p.Agents {
		uses := slices.Clone(p.Agents[i].Packs)
		for j := range uses {
			uses[j].Pack = Pack{Name: uses[j].Pack.Name}
		}
		p.Agents[i].Packs, p.Agents[i].Policy.Where = uses, nil
		p.Agents[i].Models = slices.Clone(p.Agents[i].Models)
		for j := range p.Agents[i].Models {
			p.Agents[i].Models[j].StatesDefault = false // Version 1 did not record it.
		}
	}
	encoded, _ := Encode(&p) // what was compiled or decoded can be encoded
	return encoded
}
