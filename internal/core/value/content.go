package value

// ContentField is where programs written for Orchard 3.1 find the text of an MCP tool's result.
const ContentField = "content"

// contentMark is the aux of a string that is its own content.
const contentMark = 1

// WithContent gives a string or a map on which ContentField reads as the result's text, though it is no key and never prints.
// A string's text is itself, and a map's own key comes first. The map must be new, since it is changed in place.
func WithContent(v Value, content string) Value {
	_, taken := v.Lookup(ContentField)
	switch {
	case v.kind == KindStr:
		v.aux = contentMark
	case v.kind == KindMap && !taken && content != "":
		v.ref.(*dict).content = Str(content).Str()
		v.size = clampSize(v.Size() + len(content))
	}
	return v
}

// contentAt gives what WithContent added, if the name asks for it.
func (v Value) contentAt(name string) (Value, bool) {
	if name != ContentField {
		return Null, false
	}
	if v.kind == KindStr && v.aux == contentMark {
		v.aux = 0
		return v, true
	}
	if d, ok := v.ref.(*dict); ok && d.content != "" && d.find(name) < 0 {
		return Str(d.content), true
	}
	return Null, false
}

// encodeWithContent gives the stored form of what WithContent made.
func (e *encoder) encodeWithContent(v, content Value) Value {
	if v.kind == KindStr {
		return tagged(ContentField, content, Str(""))
	}
	return tagged(ContentField, e.inline(Map(v.Entries()...)), content)
}
