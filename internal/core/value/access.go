package value

// Index gives v[key].
func Index(v, key Value) (Value, error) {
	if content, ok := v.contentAt(key.Str()); ok {
		return content, nil
	}
	switch v.kind {
	case KindMap, KindRecord:
		name, err := KeyText(key)
		return v.Get(name), err
	case KindList, KindStr, KindRange:
		i, err := position(v, key)
		switch {
		case err != nil:
			return Null, err
		case v.kind == KindList:
			return v.Items()[i], nil
		case v.kind == KindRange:
			return Int(v.n + int64(i)), nil
		}
		return Str(Substring(v, i, i+1)), nil
	case KindSecret:
		return Null, SealedError("indexed")
	}
	return Null, Errorf("type", "%s cannot be indexed", v.TypeName())
}

// Field gives v.name. A map's own key comes before its length.
func Field(v Value, name string) (Value, error) {
	if found, ok := v.Lookup(name); ok {
		return found, nil
	}
	if content, ok := v.contentAt(name); ok {
		return content, nil
	}
	switch v.kind {
	case KindStr, KindList, KindRange, KindMap:
		if name == "length" {
			return Int(int64(v.Len())), nil
		}
	case KindSecret:
		return Null, SealedError("inspected")
	}
	if v.HasFields() {
		return Null, nil
	}
	return Null, Errorf("type", "%s has no field %q", v.TypeName(), name)
}

// KeyText gives the text under which key is kept in a map.
func KeyText(key Value) (string, error) {
	if key.kind == KindSecret {
		return "", SealedError("used as a key")
	}
	return Text(key)
}

func position(v, key Value) (int, error) {
	if key.kind != KindInt {
		return 0, Errorf("type", "a %s is indexed by an int, not by %s", v.kind, key.TypeName())
	}
	i, length := key.n, int64(v.Len())
	if i < 0 {
		i += length
	}
	if i < 0 || i >= length {
		return 0, Errorf("index", "index %d is out of range for a %s of length %d", key.n, v.kind, length)
	}
	return int(i), nil
}

// Reuse lets an update do with fewer copies.
type Reuse struct {
	Levels   int  // of the path, whose collections nothing else can reach, though they have been shared
	Growable bool // a list that is copied can then be appended to in place
}

// Update gives root with the value at path replaced by leaf, and how many
// items it had to copy. The result must take root's place in its variable;
// after an error root is unchanged.
func Update(root Value, path []Value, leaf Value, how Reuse) (Value, int, error) {
	if int(root.size)+int(leaf.size) > MaxSize || len(path)+int(leaf.depth) > MaxDepth {
		root.Share() // the result may be refused, so work on a copy
		how.Levels = 0
	}
	updated, copied, err := update(root, path, leaf, how)
	if err == nil && updated.ref != root.ref {
		err = updated.Check()
	}
	return updated, copied, err
}

func update(v Value, path []Value, leaf Value, how Reuse) (Value, int, error) {
	if len(path) == 0 {
		return leaf, 0, nil
	}
	if v.kind != KindList && !v.HasFields() {
		return Null, 0, Errorf("type", "cannot assign into %s", v.TypeName())
	}
	old, err := Index(v, path[0])
	if err != nil {
		return Null, 0, err
	}
	child, copiedBelow, err := update(old, path[1:], leaf, Reuse{how.Levels - 1, how.Growable})
	if err != nil {
		return Null, 0, err
	}
	copied := 0
	switch {
	case v.IsOwned():
	case how.Levels > 0:
		child.Share() // Sharing v again will not look inside it.
	default:
		v, copied = v.copy(how.Growable)
	}
	// Index has accepted the key, so neither conversion can fail.
	if v.kind == KindList {
		i, _ := position(v, path[0])
		v.replace(&v.Items()[i], child)
	} else {
		key, _ := KeyText(path[0])
		v.put(key, child)
	}
	return v, copied + copiedBelow, nil
}
