package mcpclient

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

var isURL = regexp.MustCompile(`^(?i)https?://`)

// Declared reads a program's `use mcp`, and fills in its secrets.
func Declared(declared ir.MCPServer, lookup func(name string) (string, error)) (Server, error) {
	s := Server{Alias: declared.Alias, Header: http.Header{}}
	plain, err := value.Unseal(value.List([]value.Value{declared.Target, declared.Env, declared.Headers}), lookup)
	if err != nil {
		return s, err
	}
	target, env, headers := strings.TrimSpace(plain.Items()[0].Str()), plain.Items()[1], plain.Items()[2]
	if isURL.MatchString(target) {
		s.URL = target
		for _, header := range headers.Entries() {
			s.Header.Set(header.Key, header.Value.Str())
		}
		return s, nil
	}
	for _, variable := range env.Entries() {
		s.Env = append(s.Env, variable.Key+"="+variable.Value.Str())
	}
	words, err := split(declared.Target.Parts())
	if err != nil {
		return s, fmt.Errorf("the command line of the MCP server %s %w", s.Alias, err)
	}
	for _, word := range words {
		if word, err = value.Unseal(word, lookup); err != nil {
			return s, err
		}
		s.Command = append(s.Command, word.Str())
	}
	return s, nil
}

// split cuts a command line into words at spaces outside quotes. A secret is never cut. A backslash
// escapes only a space, a quote or another backslash, so that a Windows path needs no care.
func split(line []value.Part) (words []value.Value, err error) {
	var word []value.Part
	var quote byte
	for _, p := range line {
		for i := 0; i < len(p.Text); i++ {
			switch b := p.Text[i]; {
			case b == '\\' && quote != '\'' && i+1 < len(p.Text) && strings.IndexByte(` "'\`, p.Text[i+1]) >= 0:
				i++
				word = append(word, value.Part{Text: p.Text[i : i+1]})
			case quote == 0 && (b == '"' || b == '\''):
				quote, word = b, append(word, value.Part{})
			case quote != 0 && b == quote:
				quote = 0
			case quote != 0 || strings.IndexByte(" \t\r\n", b) < 0:
				word = append(word, value.Part{Text: p.Text[i : i+1]})
			case word != nil:
				words, word = append(words, value.FromParts(word)), nil
			}
		}
		if p.Env != "" {
			word = append(word, value.Part{Env: p.Env})
		}
	}
	if quote != 0 {
		return nil, errors.New("has a quote that is not closed")
	}
	if word != nil {
		words = append(words, value.FromParts(word))
	}
	return words, nil
}
