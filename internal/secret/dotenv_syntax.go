package secret

import (
	"fmt"
	"regexp"
	"strings"
)

// The libraries for dotenv files drop a $ and what follows it from a password, and give up at another tool's line.

var (
	assignment = regexp.MustCompile(`^[ \t]*(?:export[ \t]+)?([^\s=:#;]+)[ \t]*[=:]([ \t]*)`)
	// A quoted value may span lines. Only a comment or another assignment may follow it.
	quoted = regexp.MustCompile(`(?s)^(?:'((?:\\'|[^'])*)'|"((?:\\.|[^"\\])*)")(?:[ \t]*(?:#[^\n]*)?(?:\n|$)|[ \t]+)`)
	// trailingComment needs space before it, since a password may hold a #.
	trailingComment = regexp.MustCompile(`[ \t]#.*`)
	// loneWord may be the rest of a value that was broken over lines without quotes.
	loneWord = regexp.MustCompile(`^[\w+/-]+$`)

	specialInBare   = regexp.MustCompile(`\\\$|\$\w+|\$\{\w+\}`)
	specialInQuotes = regexp.MustCompile(`\\[$"'\\nr]|\$\w+|\$\{\w+\}`)
	escapes         = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\\`, `\`, `\`, "")
)

// parseDotenv skips lines that set nothing. Its errors never quote the file.
func parseDotenv(source string) (map[string]string, error) {
	source = strings.ReplaceAll(source, "\r\n", "\n")
	source = strings.ReplaceAll(source, "\r", "\n")
	variables := map[string]string{}
	fault := func(rest, problem string) error {
		return fmt.Errorf("line %d: %s", 1+strings.Count(source[:len(source)-len(rest)], "\n"), problem)
	}
	afterBareValue := false
	for rest := source; rest != ""; {
		line, later, _ := strings.Cut(rest, "\n")
		head := assignment.FindStringSubmatch(line)
		if head == nil {
			if afterBareValue && loneWord.MatchString(line) {
				return nil, fault(rest, "it is not NAME=value; a value of several lines needs quotes")
			}
			rest, afterBareValue = later, false
			continue
		}
		name, written := head[1], line[len(head[0]):]
		afterBareValue = !strings.HasPrefix(written, `"`) && !strings.HasPrefix(written, "'")
		if afterBareValue {
			variables[name] = expand(withoutComment(written, head[2] != ""), specialInBare, variables)
			rest = later
			continue
		}
		parts := quoted.FindStringSubmatch(rest[len(head[0]):])
		if parts == nil || !endsValue(parts[0], rest[len(head[0])+len(parts[0]):]) {
			return nil, fault(rest, "a quote is not closed, or text follows it")
		}
		variables[name] = parts[1] + expand(parts[2], specialInQuotes, variables)
		rest = rest[len(head[0])+len(parts[0]):]
	}
	return variables, nil
}

func endsValue(taken, after string) bool {
	return strings.HasSuffix(taken, "\n") || after == "" || assignment.MatchString(after)
}

func withoutComment(written string, afterSpace bool) string {
	if afterSpace && strings.HasPrefix(written+" ", "# ") {
		return ""
	}
	return strings.TrimSpace(trailingComment.ReplaceAllString(written, ""))
}

// expand reads escapes, and fills in the names that earlier lines have set. Any other $ is part of the value.
func expand(written string, special *regexp.Regexp, earlier map[string]string) string {
	return special.ReplaceAllStringFunc(written, func(match string) string {
		if match[0] == '\\' {
			return escapes.Replace(match)
		}
		if setting, set := earlier[strings.Trim(match, "${}")]; set {
			return setting
		}
		return match
	})
}
