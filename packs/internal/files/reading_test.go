//go:build unix

package files

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/tool/toolenv"
)

func TestAnEncodingIsUsedOrAskedFor(t *testing.T) {
	ctx, _ := setUp(t, map[string]string{"gbk": "\xbf\xcd\xbb\xa7", "latin": "caf\xe9", "wide": "h\x00i\x00", "marked": "\xff\xfeh\x00", "plain": "é"})
	for _, c := range []struct {
		path, encoding, want string
		warns                bool
	}{
		{"gbk", "GBK", "客户", false}, {"gbk", "", "¿\u037b§", true}, {"latin", "", "café", true}, {"latin", "latin1", "café", false},
		{"latin", "utf-8", "caf\uFFFD", true}, {"wide", "", "h\x00i\x00", true}, {"wide", "utf-16le", "hi", false},
		{"marked", "", "h", false}, {"plain", "", "é", false},
	} {
		env := toolenv.From(ctx)
		env.Warnings, env.ForModel = new(toolenv.Warnings), c.path == "gbk"
		got, err := readFile(toolenv.With(ctx, env), readArgs{Path: c.path, Encoding: c.encoding})
		must(t, err)
		warned := strings.Contains(strings.Join(env.Warnings.List(), ""), "encoding:")
		if got.Content != c.want || warned != c.warns || (got.Caution != "") != (c.warns && env.ForModel) {
			t.Errorf("%+v: got %+v, and warned: %v", c, got, warned)
		}
	}
	_, err := readFile(ctx, readArgs{Path: "gbk", Encoding: "chinese-ish"})
	refused(t, err, "is not known")
}

func TestAMissingNameLeadsToItsLookalike(t *testing.T) {
	ctx, _ := setUp(t, map[string]string{"9.15\u202fAM.txt": "", "cafe\u0301/l’été – 1.txt": "", ".env\u00a0a": ""})
	_, err := readFile(ctx, readArgs{Path: "9.15 AM.txt"})
	refused(t, err, "\"9.15\u202fAM.txt\"")
	refused(t, err, `"9.15\u202fAM.txt"`)
	_, err = fileInfo(ctx, pathArgs{"café/l'été - 1.txt"})
	refused(t, err, "cafe\u0301/l’été – 1.txt")
	for _, path := range []string{"9.16 AM.txt", "．env a"} {
		if _, err = readFile(ctx, readArgs{Path: path}); err == nil || strings.Contains(err.Error(), "there is") {
			t.Errorf("%s: %v", path, err)
		}
	}
}
