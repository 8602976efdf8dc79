package table

import (
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

// Write gives rows as CSV. They are all lists, or all maps, whose keys then make a header.
func Write(rows []value.Value, separator byte) (string, error) {
	named := len(rows) > 0 && rows[0].HasFields()
	for i, r := range rows {
		if r.HasFields() != named || !named && r.Kind() != value.KindList {
			return "", value.Errorf("type", "to_csv needs rows that are all maps or all lists, but item %d is %s", i, r.TypeName())
		}
	}
	w := writer{separator: separator}
	columns := columnsOf(rows)
	if named {
		w.row(value.Strs(columns).Items())
	}
	for _, r := range rows {
		cells := r.Items()
		if named {
			cells = make([]value.Value, len(columns))
			for i, name := range columns {
				cells[i] = r.Get(name)
			}
		}
		w.row(cells)
		if w.err != nil {
			return "", w.err
		}
	}
	return w.out.String(), nil
}

func columnsOf(rows []value.Value) (columns []string) {
	seen := map[string]bool{}
	for _, r := range rows {
		for _, key := range r.Keys() {
			if !seen[key] {
				seen[key] = true
				columns = append(columns, key)
			}
		}
	}
	return columns
}

type writer struct {
	out       strings.Builder
	separator byte
	err       error
}

func (w *writer) row(cells []value.Value) {
	for i := 0; i < len(cells) && w.err == nil; i++ {
		if i > 0 {
			w.out.WriteByte(w.separator)
		}
		var text string
		if text, w.err = cellText(cells[i]); w.err == nil {
			w.cell(text)
			w.err = value.CheckSize(w.out.Len())
		}
	}
	w.out.WriteByte('\n')
}

// cell quotes for each common separator, since a spreadsheet may cut at another than ours.
func (w *writer) cell(text string) {
	if strings.ContainsAny(text, "\",;\t|\r\n") || strings.IndexByte(text, w.separator) >= 0 || text != strings.TrimSpace(text) {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	w.out.WriteString(text)
}

// cellText writes money as a number, and puts an apostrophe before what a spreadsheet would run.
func cellText(v value.Value) (string, error) {
	text, err := value.Text(v)
	switch {
	case v.IsNull():
		return "", nil
	case v.Kind() == value.KindMoney:
		return strings.Replace(text, "$", "", 1), nil
	case !v.IsNumber() && isFormula(text):
		return "'" + text, err
	}
	return text, err
}

func isFormula(text string) bool {
	text = strings.TrimSpace(text)
	if digits, negative := strings.CutPrefix(text, "-"); negative {
		return strings.Trim(digits, "0123456789.,") != ""
	}
	for _, start := range [...]string{"=", "+", "@", "＝", "＋", "－", "＠"} {
		if strings.HasPrefix(text, start) {
			return true
		}
	}
	return false
}
