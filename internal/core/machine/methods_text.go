package machine

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/core/table"
	"github.com/orchard/orchard/internal/core/value"
)

// moneyTextFuel is the cost of the patterns that read an amount.
const moneyTextFuel = 1000

func indexOfText(c methodCall) (value.Value, error) {
	before, _, found := strings.Cut(c.receiver.Str(), c.args[0].Str())
	if !found {
		return value.Int(-1), nil
	}
	return value.Int(int64(utf8.RuneCountInString(before))), nil
}

func pad(c methodCall) (value.Value, error) {
	fill := c.args[1]
	if fill.IsNull() {
		fill = value.Str(" ")
	}
	if fill.Len() != 1 {
		return value.Null, value.Errorf("argument", "%s fills with one character, not %q", c.name, value.Clip(fill.Str(), 40))
	}
	width := int(min(max(c.args[0].Int(), 0), 2*value.MaxSize))
	missing := max(width-c.receiver.Len(), 0)
	if err := value.CheckSize(c.receiver.Size() + missing*fill.Size()); err != nil {
		return value.Null, err
	}
	padding := strings.Repeat(fill.Str(), missing)
	if c.name == "pad_start" {
		return value.Str(padding + c.receiver.Str()), nil
	}
	return value.Str(c.receiver.Str() + padding), nil
}

func textToMoney(m *Machine, c methodCall) (value.Value, error) {
	m.fuel -= moneyTextFuel
	m.charge(c.receiver.Size())
	mark := c.args[0].Str()
	if !c.args[0].IsNull() && mark != "." && mark != "," {
		return value.Null, value.Errorf("argument", `decimal is "." or ",", not %q`, value.Clip(mark, 40))
	}
	return value.ReadMoney(c.receiver.Str(), mark)
}

func hashed(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}

func toBase64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

var standardBase64 = strings.NewReplacer("-", "+", "_", "/", " ", "", "\t", "", "\r", "", "\n", "")

// fromBase64 takes either alphabet, with or without padding.
func fromBase64(c methodCall) (value.Value, error) {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(standardBase64.Replace(c.receiver.Str()), "="))
	if err != nil {
		return value.Null, value.Errorf("type", "%q is not base64", value.Clip(c.receiver.Str(), 80))
	}
	return c.decoded(string(decoded))
}

func urlEncode(c methodCall) (value.Value, error) {
	return value.Escaped(c.receiver, value.EscapeQuery)
}

func urlDecode(c methodCall) (value.Value, error) {
	decoded, err := url.QueryUnescape(c.receiver.Str())
	if err != nil {
		return value.Null, value.Errorf("type", "%q has a %% that two hexadecimal digits do not follow", value.Clip(c.receiver.Str(), 80))
	}
	return c.decoded(decoded)
}

// decoded refuses bytes that a string could hold only by changing them.
func (c methodCall) decoded(bytes string) (value.Value, error) {
	if !utf8.ValidString(bytes) {
		return value.Null, value.Errorf("type", "%s gives bytes that are not UTF-8 text", c.name)
	}
	return value.Str(bytes), nil
}

func toJSON(m *Machine, c methodCall) (value.Value, error) {
	if err := m.requireData(c); err != nil {
		return value.Null, err
	}
	text, err := value.OrderedJSON(c.receiver)
	m.fuel -= int64(len(text) * printFuel)
	return m.made(value.Str(string(text)), err)
}

func (m *Machine) requireData(c methodCall) error {
	m.fuel -= int64(c.receiver.Size() / value.ItemSize)
	return value.RequireData(c.receiver, "."+c.name)
}

func parseCSV(m *Machine, c methodCall) (_ value.Value, err error) {
	header, separator, skip := c.args[0], c.args[1], c.args[2]
	layout := table.Layout{Headless: !header.IsNull() && !header.Truthy(), Skip: int(skip.Int())}
	if !separator.IsNull() {
		if layout.Separator, err = table.Separator(separator.Str()); err != nil {
			return value.Null, err
		}
	}
	m.fuel -= int64(c.receiver.Size() * 2 * parseFuel)
	return m.made(table.Read(c.receiver.Str(), layout))
}

func toCSV(m *Machine, c methodCall) (_ value.Value, err error) {
	separator := byte(',')
	if !c.args[0].IsNull() {
		if separator, err = table.Separator(c.args[0].Str()); err != nil {
			return value.Null, err
		}
	}
	if err := m.requireData(c); err != nil {
		return value.Null, err
	}
	text, err := table.Write(c.receiver.Items(), separator)
	m.fuel -= int64(len(text) * 2 * printFuel)
	return m.made(value.Str(text), err)
}
