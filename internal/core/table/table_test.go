package table

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/core/value"
)

const planks = `[{"item":"oak, planed","n":"3"},{"item":"5\" nail","n":""}]`

var texts = []struct{ text, want string }{
	{"item,n\n\"oak, planed\",3\n\"5\"\" nail\",\n", planks},
	{"\uFEFFitem;n\r\noak, planed;3\r\n;\r\n\r\n5\" nail;", planks},
	{"item\tn\t\t\roak, planed\t3\t\t\r5\" nail\t\t\t\r", planks},
	{"sep=|\nitem | n\n \"oak, planed\" | 3 |\n5\" nail |", planks},
	{"a,b\n\"x\r\ny\",\" z \"", `[{"a":"x\ny","b":" z "}]`},
	{"name\nOak Ltd", `[{"name":"Oak Ltd"}]`},
	{"", "[]"},
	{"Report\na;b\n1;2", "line 1 has 1 cell, but line 2 has 2; if the table has lines above it, give skip"},
	{"Report,,\na,b,c\n1,2,3", "column 2 has no name"},
	{"a,b\n\"1\n\",2\n3", "line 4 has 1"},
	{"a,b\n1,\"2\n3,4", "line 2 is never closed"},
	{"a,b\n\"1\"2,3", `line 2 has "2" after its closing quote`},
	{"a,a\n1,2", `"a" twice`},
	{"a,b\n1,2\na,b", "line 3 repeats the header"},
	{"a;b, net\nx;1,5", `by "," or by ";": give the separator`},
	{"a\x00,\x00b\x00", "UTF-16"},
}

func TestRead(t *testing.T) {
	for _, c := range texts {
		got, err := Read(c.text, Layout{})
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && got.String() != c.want {
			t.Errorf("%q gave %v, %v; want %s", c.text, got, err, c.want)
		}
	}
}

func TestNoTextBecomesAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1+A1": "'-1+A1", "@SUM(A1)": "'@SUM(A1)", "\t=1": "\"'\t=1\"", "＝1": "'＝1",
		"a;=1": `"a;=1"`, "-12.50": "-12.50",
	} {
		row := value.Map(value.Entry{Key: text, Value: value.Str(text)})
		if got, err := Write([]value.Value{row}, ','); got != want+"\n"+want+"\n" || err != nil {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

// FuzzRead writes what it has read, which Go's reader and ours must then read alike.
func FuzzRead(f *testing.F) {
	for _, c := range texts {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Read(text, Layout{}) // It must not panic.
		rows, err := Read(text, Layout{Headless: true})
		if err != nil || !utf8.ValidString(text) {
			return
		}
		written, err := Write(rows.Items(), ',')
		if err != nil || strings.HasPrefix(written, "\uFEFF") || strings.HasPrefix(written, "sep=") {
			return
		}
		ours, err := Read(written, Layout{Headless: true, Separator: ','})
		reader := csv.NewReader(strings.NewReader(written))
		reader.FieldsPerRecord = -1
		theirs, theirErr := reader.ReadAll()
		same := func(row value.Value, cells []string) bool { return row.String() == value.Strs(cells).String() }
		if err != nil || theirErr != nil || ours.Len() != rows.Len() || !slices.EqualFunc(ours.Items(), theirs, same) {
			t.Fatalf("%q: we read %v, %v, and Go %q, %v", written, ours, err, theirs, theirErr)
		}
	})
}
