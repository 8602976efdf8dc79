// Command library is a full orch with one more pack, which has the same skill written in three ways.
package main

import (
	"github.com/orchard/orchard/cmd/cli"
	"github.com/orchard/orchard/packs/skill"
)

func main() {
	cli.Main(skill.Pack{Name: "library", Skills: append(generatedSkills(), searchBookFunc, searchBookType{})})
}
