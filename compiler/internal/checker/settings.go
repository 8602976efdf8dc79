package checker

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/value"
)

// setter checks one `key: value` and stores it.
type setter func(*ast.Field)

// settings applies each field's setter, and returns the keys that were written.
func (c *checker) settings(block string, fields []*ast.Field, setters map[string]setter) map[string]bool {
	seen := map[string]bool{}
	for _, f := range fields {
		if f.Name == nil {
			c.errorf(cmp.Or(f.Key, f.Value), "expected a bare key and a value in %s: %s", block, strings.Join(keys(setters), ", "))
			continue
		}
		set, known := setters[f.Name.Name]
		if !known {
			c.hintf(f.Name, c.oneOf(f.Name.Name, keys(setters)), "unknown key %q in %s", f.Name.Name, block)
		} else if block == "knowledge" || c.once(seen, f.Name, block+" key") {
			set(f)
		}
	}
	return seen
}

// checked makes a setter for a constant that accept takes and stores, or refuses.
func (c *checker) checked(expected string, accept func(value.Value) bool) setter {
	return func(f *ast.Field) {
		v, ok := c.constant(f.Value)
		if !ok || accept(v) {
			return
		}
		found := value.Clip(v.String(), 60)
		if v.Kind() == value.KindStr {
			found = strconv.Quote(found)
		} else if v.HasSecret() {
			found = "a value from env"
		}
		c.errorf(f.Value, "%s must be %s, not %s", f.Name.Name, expected, found)
	}
}

func (c *checker) boolean(to *bool) setter {
	return c.checked("true or false", func(v value.Value) bool {
		*to = v.Kind() == value.KindBool && v.Truthy()
		return v.Kind() == value.KindBool
	})
}

func integer[T int | int64](c *checker, to *T, least int64) setter {
	return c.checked(fmt.Sprintf("an integer of at least %d", least), func(v value.Value) bool {
		if v.Kind() != value.KindInt || v.Int() < least {
			return false
		}
		*to = T(v.Int())
		return true
	})
}

func (c *checker) text(to *string) setter {
	return c.wordy(c.checked("a string", func(v value.Value) bool {
		*to = v.Str()
		return v.Kind() == value.KindStr
	}))
}

// sealedText also takes a string that reads env.
func (c *checker) sealedText(to *value.Value) setter {
	return c.wordy(c.checked("a string", func(v value.Value) bool {
		*to = v
		return v.IsText()
	}))
}

func (c *checker) texts(to *[]string) setter {
	return c.wordy(c.checked("a list of strings", func(v value.Value) bool {
		if v.Kind() != value.KindList {
			return false
		}
		for _, item := range v.Items() {
			if item.Kind() != value.KindStr {
				return false
			}
			*to = append(*to, item.Str())
		}
		return true
	}))
}

func (c *checker) duration(toMillis *int64, least int64) setter {
	expected := "a duration such as 30s"
	if least > 0 {
		expected = "a duration above zero, such as 30s"
	}
	return c.checked(expected, func(v value.Value) bool {
		if v.Kind() != value.KindDuration {
			return false
		}
		*toMillis = v.Int()
		return v.Int() >= least
	})
}

// word takes a bare word or a string.
func (c *checker) word(to *string) setter {
	return func(f *ast.Field) {
		if id, ok := f.Value.(*ast.Ident); ok && c.findConstant(id) == nil {
			*to = id.Name
		} else {
			c.text(to)(f)
		}
	}
}

func (c *checker) choice(to *string, choices ...string) setter {
	return func(f *ast.Field) {
		var word string
		before := c.file.Errors()
		c.word(&word)(f)
		if slices.Contains(choices, word) {
			*to = word
		} else if c.file.Errors() == before {
			c.hintf(f.Value, c.file.Suggest(word, choices), "%s must be one of %s, not %q", f.Name.Name, strings.Join(choices, ", "), word)
		}
	}
}

// nestedBlock takes `key { ... }` or `key: { ... }`.
func (c *checker) nestedBlock(read func(name *ast.Ident, fields []*ast.Field)) setter {
	return func(f *ast.Field) {
		if m, ok := f.Value.(*ast.Map); ok {
			read(f.Name, m.Fields)
		} else {
			c.errorf(f.Value, "%s must be a block of settings in braces", f.Name.Name)
		}
	}
}

// feature takes a block with an `enabled` key, or a bare true or false.
func (c *checker) feature(enabled *bool, setters map[string]setter) setter {
	setters["enabled"] = c.boolean(enabled)
	return func(f *ast.Field) {
		if m, ok := f.Value.(*ast.Map); ok {
			*enabled = true
			c.settings(f.Name.Name, m.Fields, setters)
		} else {
			c.boolean(enabled)(f)
		}
	}
}

// readText reads a file that the program names.
func (c *checker) readText(at ast.Node, what, name string) string {
	text, err := c.opts.ReadText(c.mod, name)
	if err != nil {
		report := c.file.Error
		if c.opts.FilesOptional {
			report = c.file.Warn
		}
		report(at.Range(), fmt.Sprintf("cannot read the %s %q: %v", what, name, err), "paths are relative to the program's file")
	}
	return text
}
