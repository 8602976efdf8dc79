package value

import (
	"net/url"
	"slices"
	"strings"
)

// Part is a piece of a sealed string: plain text, or an environment variable that a worker fills in.
type Part struct {
	Text   string
	Env    string
	Escape Escape // applied to the variable's text when it is filled in
}

type sealed struct{ parts []Part }

func (*sealed) object() {}

// Env makes the sealed value of an environment variable.
func Env(name string) Value { return FromParts([]Part{{Env: name}}) }

// FromParts joins parts into a secret, or into a string if none is sealed.
func FromParts(parts []Part) Value {
	var merged []Part
	var run strings.Builder
	size := 0
	for _, p := range parts {
		size += len(p.Text)
		if p.Env == "" {
			run.WriteString(p.Text)
			continue
		}
		merged = append(merged, Part{Text: run.String()}, p)
		size += 2*ItemSize + len(p.Env)
		run.Reset()
	}
	if merged == nil {
		return Str(run.String())
	}
	return Value{kind: KindSecret, size: clampSize(size), ref: &sealed{append(merged, Part{Text: run.String()})}}
}

// IsText reports whether v is a string, sealed or not.
func (v Value) IsText() bool { return v.kind == KindStr || v.kind == KindSecret }

// Parts gives the pieces of a string or a secret. They must not be changed.
func (v Value) Parts() []Part {
	if s, ok := v.ref.(*sealed); ok {
		return slices.Clip(s.parts)
	}
	return []Part{{Text: v.Str()}}
}

// Placeholder is how the variable's value shows wherever it is not filled in.
func Placeholder(name string) string { return "«" + name + "»" }

// SealedError refuses a look inside a secret.
func SealedError(action string) error {
	return Errorf("secret", "a secret cannot be %s; .reveal() gives its text, and records it in history", action)
}

// HasSecret reports whether v is or holds a secret.
func (v Value) HasSecret() bool {
	return v.kind == KindSecret || slices.ContainsFunc(v.Items(), Value.HasSecret)
}

// Unseal gives v with each secret in it replaced by its text.
func Unseal(v Value, lookup func(name string) (string, error)) (Value, error) {
	if !v.HasSecret() {
		return v, nil
	}
	if v.kind == KindSecret {
		return fill(v.Parts(), lookup)
	}
	items := slices.Clone(v.Items())
	for i := range items {
		var err error
		if items[i], err = Unseal(items[i], lookup); err != nil {
			return Null, err
		}
	}
	switch v.kind {
	case KindList:
		return List(items), nil
	case KindVariant:
		return Variant(v.Name(), v.Tag(), items), nil
	}
	entries := v.Entries()
	for i := range entries {
		entries[i].Value = items[i]
	}
	return Map(entries...), nil
}

func fill(parts []Part, lookup func(name string) (string, error)) (Value, error) {
	var out strings.Builder
	for _, p := range parts {
		out.WriteString(p.Text)
		if p.Env == "" {
			continue
		}
		s, err := lookup(p.Env)
		if err != nil {
			return Null, err
		}
		if s, err = p.Escape.apply(s); err != nil {
			return Null, err
		}
		out.WriteString(s)
	}
	return Str(out.String()), nil
}

// Escape says how interpolated text is kept literal.
type Escape int32

// The escapes. Their numbers are stored.
const (
	EscapeNone  Escape = iota
	EscapeShell        // one single-quoted word
	EscapePath         // a URL's path: percent-encoded but for "/", with no ".." segment
	EscapeQuery        // a URL's query or fragment
	EscapeHost         // before the first literal "/" of a URL: a host and port, or a path from its "/"
)

// After gives the escape for the place in a URL that follows a piece of it, which may reach the path or the query.
func (how Escape) After(piece Value) Escape {
	for _, p := range piece.Parts() {
		switch {
		case strings.ContainsAny(p.Text, "?#"):
			return EscapeQuery
		case how == EscapeHost && strings.Contains(strings.Replace(p.Text, "://", "", 1), "/"):
			how = EscapePath
		}
	}
	return how
}

// Escaped gives v's text, made literal. A secret stays sealed.
func Escaped(v Value, how Escape) (Value, error) {
	v, err := Interpolate(v)
	if err != nil {
		return Null, err
	}
	parts := slices.Clone(v.Parts())
	for i, p := range parts {
		switch {
		case p.Env != "" && p.Escape != EscapeNone:
			return Null, SealedError("escaped twice")
		case p.Env != "":
			parts[i].Escape = how
		case p.Text != "" || len(parts) == 1:
			if parts[i].Text, err = how.apply(p.Text); err != nil {
				return Null, err
			}
		}
	}
	return FromParts(parts), nil
}

// notInAHost is for after a sealed start, which may have reached the path or the query unseen.
var notInAHost = strings.NewReplacer("&", "%26", "=", "%3D", "+", "%2B", "%", "%25")

func (how Escape) apply(s string) (string, error) {
	switch how {
	case EscapeShell:
		if strings.Contains(s, "\x00") {
			return "", Errorf("shell", "a command cannot hold a NUL character")
		}
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'", nil
	case EscapeQuery:
		return strings.ReplaceAll(url.QueryEscape(s), "+", "%20"), nil
	case EscapeHost:
		if !strings.HasPrefix(s, "/") {
			if s == ".." || strings.ContainsAny(s, "/?#@\\ \t\r\n") {
				return "", Errorf("http", "a value in the host of a URL may hold only a name and a port; for a path or a query, write the / or ? in the literal")
			}
			return notInAHost.Replace(s), nil
		}
		fallthrough
	case EscapePath:
		segments := strings.Split(s, "/")
		for i, segment := range segments {
			if segment == ".." {
				return "", Errorf("http", `a value in the path of a URL may not have a ".." segment`)
			}
			segments[i], _ = EscapeQuery.apply(segment)
		}
		return strings.Join(segments, "/"), nil
	}
	return s, nil
}
