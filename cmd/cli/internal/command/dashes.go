package command

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

const textAnnotation = "takes text"

// takesText marks a command with an argument that may begin with a dash, such as -5.
var takesText = map[string]string{textAnnotation: "yes"}

// protectText rewrites the line of such a command, so that every word which is none of its flags is an argument.
func protectText(root *cobra.Command, line []string) []string {
	cmd, _, err := root.Find(line)
	if err != nil || cmd.Annotations[textAnnotation] == "" {
		return line
	}
	var flags, words []string
	for rest := line; len(rest) > 0; rest = rest[1:] {
		word := rest[0]
		if word == "--" {
			words = append(words, rest[1:]...)
			break
		}
		name, isLong := strings.CutPrefix(word, "--")
		name, _, hasValue := strings.Cut(name, "=")
		switch flag := cmd.Flag(name); {
		case word == "-h", word == "--help":
			flags = append(flags, word)
		case !isLong || flag == nil:
			words = append(words, word)
		case hasValue || flag.NoOptDefVal != "":
			flags = append(flags, word)
		case len(rest) == 1: // Cobra says that its value is missing.
			return line
		default:
			flags, rest = append(flags, word, rest[1]), rest[1:]
		}
	}
	return slices.Concat(words[:1], flags, []string{"--"}, words[1:])
}
