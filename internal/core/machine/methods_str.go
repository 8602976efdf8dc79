package machine

import (
	"iter"
	"math"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

var strMethods = map[string]method{
	"length":      length,
	"contains":    reading(searching(strings.Contains)),
	"lower":       reading(converting(strings.ToLower)),
	"lowercase":   reading(converting(strings.ToLower)),
	"upper":       reading(converting(strings.ToUpper)),
	"uppercase":   reading(converting(strings.ToUpper)),
	"trim":        reading(converting(trim)),
	"strip":       reading(converting(trim)),
	"basename":    reading(converting(basename)),
	"reveal":      reading(func(c methodCall) (value.Value, error) { return c.receiver, nil }),
	"split":       reading(split),
	"lines":       reading(lines),
	"replace":     reading(replace),
	"to_int":      reading(toInt),
	"to_float":    reading(toFloat),
	"starts_with": atAnEnd(strings.HasPrefix),
	"startswith":  atAnEnd(strings.HasPrefix),
	"ends_with":   atAnEnd(strings.HasSuffix),
	"endswith":    atAnEnd(strings.HasSuffix),
	"substring":   substring,
	"parse_json":  parseJSON,

	"index_of":    reading(indexOfText),
	"pad_start":   reading(pad),
	"pad_end":     reading(pad),
	"matches":     matching(matches),
	"find":        matching(findMatch),
	"find_all":    matching(findAll),
	"captures":    matching(captures),
	"replace_all": matching(replaceAll),
	"parse_csv":   parseCSV,
	"parse_time":  parseTime,
	"to_money":    textToMoney,
	"sha256":      reading(converting(hashed)),
	"to_base64":   reading(converting(toBase64)),
	"from_base64": reading(fromBase64),
	"url_encode":  reading(urlEncode),
	"url_decode":  reading(urlDecode),
	"to_json":     toJSON,
}

// strFunc is a method of strings that leaves the counting of fuel to its caller.
type strFunc func(methodCall) (value.Value, error)

// reading charges for a method that looks at all of its string.
func reading(f strFunc) method {
	return func(m *Machine, c methodCall) (value.Value, error) {
		m.charge(c.receiver.Size())
		return m.made(f(c))
	}
}

// atAnEnd charges only for as much of the string as the argument covers.
func atAnEnd(has func(s, part string) bool) method {
	return func(m *Machine, c methodCall) (value.Value, error) {
		m.charge(c.args[0].Size())
		return m.made(searching(has)(c))
	}
}

func converting(convert func(string) string) strFunc {
	return func(c methodCall) (value.Value, error) { return value.Str(convert(c.receiver.Str())), nil }
}

func searching(has func(s, part string) bool) strFunc {
	return func(c methodCall) (value.Value, error) {
		if err := c.expectStrs(); err != nil {
			return value.Null, err
		}
		return value.Bool(has(c.receiver.Str(), c.args[0].Str())), nil
	}
}

func (c methodCall) expectStrs() error {
	for _, arg := range c.args {
		if err := expect(c.name, arg, value.KindStr); err != nil {
			return err
		}
	}
	return nil
}

// A part of a string is cloned, so that it does not keep the whole alive.
func trim(s string) string     { return strings.Clone(strings.TrimSpace(s)) }
func basename(s string) string { return strings.Clone(s[strings.LastIndexByte(s, '/')+1:]) }

func substring(m *Machine, c methodCall) (value.Value, error) {
	m.chargeSeek(c.receiver)
	start, end, err := c.bounds()
	return m.made(value.Str(strings.Clone(value.Substring(c.receiver, start, end))), err)
}

func parseJSON(m *Machine, c methodCall) (value.Value, error) {
	m.fuel -= int64(c.receiver.Size() * parseFuel)
	m.charge(c.receiver.Size())
	data := []byte(strings.TrimPrefix(c.receiver.Str(), "\uFEFF"))
	parsed, err := m.readJSON(data)
	if err != nil && m.Version.Has(rules.Library) {
		err = value.Located(err, data)
	}
	return m.made(parsed, err)
}

func toInt(c methodCall) (value.Value, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(c.receiver.Str()), 10, 64)
	if err != nil {
		return value.Null, value.Errorf("type", "%q is not an int", value.Clip(c.receiver.Str(), 80))
	}
	return value.Int(n), nil
}

func toFloat(c methodCall) (value.Value, error) {
	f, err := strconv.ParseFloat(strings.TrimSpace(c.receiver.Str()), 64)
	if err != nil || math.IsInf(f, 0) || math.IsNaN(f) {
		return value.Null, value.Errorf("type", "%q is not a number", value.Clip(c.receiver.Str(), 80))
	}
	return value.Float(f), nil
}

func lines(c methodCall) (value.Value, error) {
	unterminated := func(line string) string { return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r") }
	return pieces(strings.Lines(c.receiver.Str()), unterminated)
}

func split(c methodCall) (value.Value, error) {
	if c.args[0].IsNull() {
		return pieces(strings.FieldsSeq(c.receiver.Str()), strings.Clone)
	}
	if err := c.expectStrs(); err != nil {
		return value.Null, err
	}
	return pieces(strings.SplitSeq(c.receiver.Str(), c.args[0].Str()), strings.Clone)
}

func pieces(all iter.Seq[string], tidy func(string) string) (value.Value, error) {
	var items []value.Value
	for piece := range all {
		if err := value.CheckSize(len(items) * value.ItemSize); err != nil {
			return value.Null, err
		}
		items = append(items, value.Str(tidy(piece)))
	}
	return value.List(items), nil
}

func replace(c methodCall) (value.Value, error) {
	if err := c.expectStrs(); err != nil {
		return value.Null, err
	}
	s, old, replacement := c.receiver.Str(), c.args[0].Str(), c.args[1].Str()
	if err := value.CheckSize(len(s) + strings.Count(s, old)*(len(replacement)-len(old))); err != nil {
		return value.Null, err
	}
	return value.Str(strings.ReplaceAll(s, old, replacement)), nil
}
