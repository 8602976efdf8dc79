package value

import (
	"strings"
	"testing"
)

// FuzzReadMoney wants no digit lost or gained, and the same amount again from how it prints.
func FuzzReadMoney(f *testing.F) {
	for _, text := range []string{"$1,234.50", "1.234,5", "(12.00)", "1'000.5-", "12,34,567", "USD .5", "1.234"} {
		f.Add(text)
	}
	digits := func(text string) string {
		notDigit := func(r rune) bool { return r < '0' || r > '9' }
		return strings.TrimLeft(strings.Join(strings.FieldsFunc(text, notDigit), ""), "0")
	}
	f.Fuzz(func(t *testing.T, text string) {
		amount, err := ReadMoney(text, "")
		if err != nil {
			return
		}
		if again, err := ReadMoney(amount.String(), ""); err != nil || again != amount || digits(text) != digits(amount.String()) {
			t.Fatalf("%q gave %v, and then %v, %v", text, amount, again, err)
		}
	})
}
