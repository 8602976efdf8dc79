package value

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text gives v as interpolation shows it, with «NAME» for each secret.
func Text(v Value) (string, error) {
	if v.kind == KindStr {
		return v.Str(), nil
	}
	p := printer{sorted: true}
	p.text(v)
	return string(p.out), CheckSize(len(p.out))
}

// String is Text for messages, where a cut at the size limit does no harm.
func (v Value) String() string {
	s, _ := Text(v)
	return s
}

// JSON gives v as compact JSON with sorted keys, cut short with an error past MaxSize.
func JSON(v Value) ([]byte, error) {
	p := printer{sorted: true}
	p.json(v)
	return p.out, CheckSize(len(p.out))
}

// OrderedJSON is JSON with keys in insertion order.
func OrderedJSON(v Value) ([]byte, error) {
	var p printer
	p.json(v)
	return p.out, CheckSize(len(p.out))
}

// Interpolate joins the text of values. A secret among them keeps the result sealed.
func Interpolate(values ...Value) (Value, error) { return Join(values, Str("")) }

// Join is Interpolate with a separator, which is a string or a secret.
func Join(values []Value, separator Value) (Value, error) {
	var parts []Part
	p, size := printer{sorted: true}, 0
	write := func(v Value) {
		if v.kind != KindSecret {
			p.text(v)
			return
		}
		size += len(p.out) + v.Size()
		parts = append(append(parts, Part{Text: string(p.out)}), v.Parts()...)
		p.out = p.out[:0]
	}
	for i, v := range values {
		if i > 0 {
			write(separator)
		}
		write(v)
		if err := CheckSize(size + len(p.out)); err != nil {
			return Null, err
		}
	}
	if parts == nil {
		return Str(string(p.out)), nil
	}
	return FromParts(append(parts, Part{Text: string(p.out)})), nil
}

type printer struct {
	out       []byte
	sorted    bool
	unlimited bool
}

func (p *printer) write(s string) { p.out = append(p.out, s...) }
func (p *printer) full() bool     { return len(p.out) > MaxSize && !p.unlimited }

func (p *printer) text(v Value) {
	switch v.kind {
	case KindStr:
		p.write(v.Str())
	case KindMoney:
		p.write(v.moneyText())
	case KindDuration:
		p.write(v.durationText())
	case KindTime:
		p.write(v.timeText())
	case KindSecret:
		for _, part := range v.Parts() {
			p.write(part.Text)
			if part.Env != "" {
				p.write(Placeholder(part.Env))
			}
		}
	case KindVariant:
		p.write(v.Tag())
		if v.n > 0 {
			p.sequence("(", ", ", ")", int(v.n), func(i int) { p.text(v.Items()[i]) })
		}
	case KindFunc, KindFuture, KindCell:
		p.write("<" + v.kind.String() + ">")
	default:
		p.json(v)
	}
}

func (p *printer) sequence(open, separator, end string, n int, item func(int)) {
	p.write(open)
	for i := 0; i < n && !p.full(); i++ {
		if i > 0 {
			p.write(separator)
		}
		item(i)
	}
	p.write(end)
}

func (p *printer) json(v Value) {
	switch v.kind {
	case KindNull:
		p.write("null")
	case KindBool:
		p.out = strconv.AppendBool(p.out, v.n != 0)
	case KindInt:
		p.out = strconv.AppendInt(p.out, v.n, 10)
	case KindFloat:
		p.write(v.numberText())
	case KindMoney:
		p.write(v.decimal())
	case KindList:
		p.items(v.Items())
	case KindRange:
		p.sequence("[", ",", "]", v.Len(), func(i int) { p.json(Int(v.n + int64(i))) })
	case KindMap, KindRecord:
		entries := v.Entries()
		if p.sorted {
			slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
		}
		p.sequence("{", ",", "}", len(entries), func(i int) {
			p.quote(entries[i].Key)
			p.write(":")
			p.json(entries[i].Value)
		})
	case KindVariant:
		if v.n == 0 {
			p.quote(v.Tag())
		} else {
			p.json(Map(Entry{v.Tag(), List(v.Items())}))
		}
	default:
		p.quote(v.String())
	}
}

func (p *printer) items(items []Value) {
	p.sequence("[", ",", "]", len(items), func(i int) { p.json(items[i]) })
}

func (p *printer) quote(s string) {
	const hex, short, shortAs = "0123456789abcdef", "\"\\\n\r\t\b\f", `"\nrtbf`
	p.out = append(p.out, '"')
	from := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		p.write(s[from:i])
		from = i + 1
		if at := strings.IndexByte(short, c); at >= 0 {
			p.out = append(p.out, '\\', shortAs[at])
		} else {
			p.out = append(p.out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	p.write(s[from:])
	p.out = append(p.out, '"')
}

func floatText(f float64) string {
	if size := math.Abs(f); size != 0 && (size >= 1e16 || size < 1e-4) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	s := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(s, ".") {
		s += ".0"
	}
	return s
}

// Clip cuts s to at most limit bytes at a character's edge, and marks the cut with an ellipsis.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	end := max(0, limit-len("…"))
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + "…"
}
