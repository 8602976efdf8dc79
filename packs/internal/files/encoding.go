package files

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/orchard/orchard/internal/text"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

type readArgs struct {
	Path     string `json:"path" jsonschema:"The path, from the root folder."`
	Encoding string `json:"encoding,omitempty" jsonschema:"Only for a file that is not Unicode: its encoding, such as gbk, shift_jis or windows-1251."`
}

type fileRead struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	// Caution is only for a model, which sees no warnings. Its name sorts before a content that may be cut.
	Caution string `json:"caution,omitempty"`
}

// decode gives a file's text, and warns if its letters may not be the ones that were written.
func (args readArgs) decode(ctx context.Context, data []byte) (fileRead, error) {
	content, doubt, err := decodeAs(data, args.Encoding)
	result := fileRead{Path: args.Path, Content: content}
	if err != nil || doubt == "" {
		return result, err
	}
	caution := fmt.Sprintf(`%.200q %s; give read_file its encoding, as in encoding: "gbk"`, args.Path, doubt)
	toolenv.Warn(ctx, "%s", caution)
	if toolenv.From(ctx).ForModel {
		result.Caution = caution
	}
	return result, nil
}

func decodeAs(data []byte, name string) (content, doubt string, err error) {
	if name == "" {
		content, err = fileText(data)
		return content, doubtOf(data, content), err
	}
	if named, err := htmlindex.Get(name); err != nil || named == encoding.Replacement {
		return "", "", fmt.Errorf("the encoding %.40q is not known: use its name on the web, such as gbk, big5, shift_jis, euc-kr, windows-1251 or utf-16le", name)
	}
	content = text.Decode(data, name)
	if hasLostLetters(data, content) {
		doubt = fmt.Sprintf("has bytes that are not %s, which were read as U+FFFD", name)
	}
	return content, doubt, nil
}

// doubtOf tells why fileText may have misread the data, if it may have.
func doubtOf(data []byte, content string) string {
	wideMarks := []string{"\xff\xfe", "\xfe\xff", "\x00\x00\xfe\xff"}
	for _, mark := range wideMarks {
		if bytes.HasPrefix(data, []byte(mark)) {
			return ""
		}
	}
	switch {
	case !utf8.Valid(data):
		return "is not Unicode, so some of its letters may be wrong"
	case strings.ContainsRune(content, 0):
		return "has NUL bytes, as UTF-16 without a byte order mark does"
	}
	return ""
}

func hasLostLetters(data []byte, content string) bool {
	const replacement = string(utf8.RuneError)
	return strings.Count(content, replacement) > bytes.Count(data, []byte(replacement))
}
