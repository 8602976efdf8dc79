package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// placesNamed is how many of several matches an error points to.
const placesNamed = 5

type editArgs struct {
	Path string `json:"path" jsonschema:"The file's path, from the root folder."`
	Old  string `json:"old_text" jsonschema:"The exact text to replace, with enough around it to occur only once."`
	New  string `json:"new_text" jsonschema:"The text to put in its place."`
}

type edited struct {
	Path string `json:"edited"`
	Line int    `json:"line"`
}

func editFile(ctx context.Context, args editArgs) (edited, error) {
	result := edited{Path: args.Path}
	err := at(ctx, args.Path, editing, func(p *place) error {
		data, err := p.read(ctx)
		if err != nil {
			return err
		}
		if data, result.Line, err = editBytes(data, args.Old, args.New); err != nil {
			return err
		}
		if len(data) > maxBytes {
			return errTooLarge
		}
		return p.replace(data)
	})
	return result, err
}

// editBytes leaves every byte outside the replaced text as it was.
func editBytes(data []byte, old, replacement string) (changed []byte, line int, err error) {
	coding := codingOf(data)
	text, err := coding.NewDecoder().String(string(data))
	if err != nil {
		return nil, 0, err
	}
	switch again, _ := coding.NewEncoder().String(text); {
	case again != string(data) || strings.ContainsRune(text, 0):
		return nil, 0, errors.New("it is not text in UTF-8 or UTF-16")
	case !utf8.ValidString(text) && !isASCII(old+replacement):
		return nil, 0, errors.New("it is not in UTF-8, so old_text and new_text must be ASCII")
	}
	if text, line, err = replaceOnce(text, old, replacement); err != nil {
		return nil, 0, err
	}
	changed, err = coding.NewEncoder().Bytes([]byte(text))
	return changed, line, err
}

// codingOf treats a byte order mark as a character of the text, so that it stays.
func codingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

func isASCII(text string) bool { return utf8.RuneCountInString(text) == len(text) }

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// replaceOnce takes LF and CRLF for the same, and ends the new lines as the line that it changes ends.
func replaceOnce(text, old, replacement string) (changed string, line int, err error) {
	plain, old, replacement := withLF(text), withLF(old), withLF(replacement)
	switch old {
	case "":
		return "", 0, errors.New("old_text is empty; write_file makes a whole file")
	case replacement:
		return "", 0, errors.New("old_text and new_text are the same")
	}
	at, err := findOnce(plain, old)
	if err != nil {
		return "", 0, err
	}
	start := offsetWithCRs(text, at)
	end := start + offsetWithCRs(text[start:], len(old))
	if endsInCRLF(text, start) {
		replacement = strings.ReplaceAll(replacement, "\n", "\r\n")
	}
	return text[:start] + replacement + text[end:], lineAt(plain, at), nil
}

// offsetWithCRs gives the offset in text of an offset in withLF(text).
func offsetWithCRs(text string, plain int) (offset int) {
	for range plain {
		if strings.HasPrefix(text[offset:], "\r\n") {
			offset++
		}
		offset++
	}
	return offset
}

// endsInCRLF looks at the line that holds the offset, or at the one before if that has no end.
func endsInCRLF(text string, offset int) bool {
	end := strings.LastIndexByte(text, '\n')
	if ahead := strings.IndexByte(text[offset:], '\n'); ahead >= 0 {
		end = offset + ahead
	}
	return end > 0 && text[end-1] == '\r'
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// findOnce counts matches that overlap, too.
func findOnce(text, old string) (int, error) {
	var lines []string
	for from := 0; len(lines) <= placesNamed; from++ {
		ahead := strings.Index(text[from:], old)
		if ahead < 0 {
			break
		}
		from += ahead
		lines = append(lines, fmt.Sprint(lineAt(text, from)))
	}
	switch {
	case len(lines) == 0:
		return 0, fmt.Errorf("old_text is not in it; %s", nearMiss(text, old))
	case len(lines) == 1:
		return strings.Index(text, old), nil
	case len(lines) > placesNamed:
		lines[placesNamed] = "and more"
	}
	return 0, fmt.Errorf("old_text occurs more than once, on lines %s; add the text around the one that you mean", strings.Join(slices.Compact(lines), ", "))
}

func nearMiss(text, old string) string {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	first, _, _ := strings.Cut(strings.TrimSpace(old), "\n")
	first = strings.TrimSpace(first)
	hint := "read the file again, and copy the text exactly"
	if strings.Contains(squeeze(text), squeeze(old)) {
		hint = "it differs only in spaces, tabs or line breaks: " + hint
	}
	if at := strings.Index(text, first); at >= 0 && first != "" {
		return fmt.Sprintf("its first line is on line %d; %s", lineAt(text, at), hint)
	}
	return hint
}
