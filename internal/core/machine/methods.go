package machine

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// callMethod calls a method of the value that lies under n arguments.
func (m *Machine) callMethod(t *task, name string, n int, labels []string) error {
	at := len(t.stack) - n - 1
	receiver := t.stack[at]
	if field := receiver.Get(name); field.Kind() == value.KindFunc {
		t.stack[at] = field
		return m.callValue(t, n, labels)
	}
	kind := receiver.Kind()
	switch kind {
	case value.KindSecret:
		if name != "reveal" || n != 0 {
			return value.SealedError("given to ." + name)
		}
		t.enter(&secretUse{Reveal: true}, 1)
		return nil
	case value.KindRange:
		kind = value.KindList
	case value.KindRecord:
		kind = value.KindMap
	}
	signature, ok := ir.Methods[kind][name]
	if !ok {
		return value.Errorf("type", "%s has no method %q", receiver.TypeName(), name)
	}
	params := make([]ir.Field, len(signature.Params))
	for i, p := range signature.Params {
		params[i] = ir.Field{Name: p, HasDefault: i >= signature.Required}
	}
	args, err := bind(name, params, t.take(n + 1)[1:], labels)
	if err != nil {
		return err
	}
	m.fuel -= routineFuel
	var result value.Value
	switch {
	case name == "length":
		result = value.Int(int64(receiver.Len()))
	case kind == value.KindStr:
		m.chargeReading(receiver, name, args)
		result, err = m.made(strMethod(receiver, name, args))
	case kind == value.KindMap:
		result, err = m.mapMethod(receiver, name, args)
	case len(args) > 0 && signature.Params[0] == "f" && (signature.Required > 0 || !args[0].IsNull()):
		return m.startEach(t, receiver, name, args)
	default:
		result, err = m.listMethod(receiver, name, args)
	}
	if err != nil {
		return err
	}
	result.Share()
	t.push(result)
	return result.Check()
}

// chargeReading accounts for as much of a string as its method has to look at.
func (m *Machine) chargeReading(s value.Value, method string, args []value.Value) {
	switch method {
	case "substring":
		m.chargeSeek(s)
	case "starts_with", "startswith", "ends_with", "endswith":
		m.charge(args[0].Size())
	case "parse_json":
		m.fuel -= int64(s.Size() * parseFuel)
		fallthrough
	default:
		m.charge(s.Size())
	}
}

func expect(method string, v value.Value, kind value.Kind) error {
	if v.Kind() == value.KindSecret {
		return value.SealedError("given to " + method)
	}
	if v.Kind() != kind {
		return value.Errorf("type", "%s needs %s, not %s", method, kind, v.TypeName())
	}
	return nil
}

// bounds reads a start and an optional end, which count from the back if negative and are kept in range.
func bounds(method string, length int, args []value.Value) (start, end int, err error) {
	limits := [2]int{0, length}
	for i, arg := range args {
		if i == 1 && arg.IsNull() {
			break
		}
		if err := expect(method, arg, value.KindInt); err != nil {
			return 0, 0, err
		}
		limits[i] = int(arg.Int())
		if limits[i] < 0 {
			limits[i] += length
		}
		limits[i] = min(max(limits[i], 0), length)
	}
	return limits[0], max(limits[0], limits[1]), nil
}

func strMethod(receiver value.Value, name string, args []value.Value) (value.Value, error) {
	s := receiver.Str()
	switch name {
	case "lower", "lowercase":
		return value.Str(strings.ToLower(s)), nil
	case "upper", "uppercase":
		return value.Str(strings.ToUpper(s)), nil
	case "trim", "strip":
		return value.Str(strings.Clone(strings.TrimSpace(s))), nil
	case "basename":
		return value.Str(strings.Clone(s[strings.LastIndexByte(s, '/')+1:])), nil
	case "reveal":
		return receiver, nil
	case "parse_json":
		return value.ParseJSON([]byte(strings.TrimPrefix(s, "\uFEFF")))
	case "to_int":
		n, err := strconv.ParseInt(strings.TrimSpace(s), 10, 64)
		if err != nil {
			return value.Null, value.Errorf("type", "%q is not an int", value.Clip(s, 80))
		}
		return value.Int(n), nil
	case "to_float":
		f, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
		if err != nil || math.IsInf(f, 0) || math.IsNaN(f) {
			return value.Null, value.Errorf("type", "%q is not a number", value.Clip(s, 80))
		}
		return value.Float(f), nil
	case "substring":
		start, end, err := bounds(name, receiver.Len(), args)
		return value.Str(strings.Clone(value.Substring(receiver, start, end))), err
	case "lines":
		return pieces(strings.Lines(s), func(line string) string { return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r") })
	case "split":
		if args[0].IsNull() {
			return pieces(strings.FieldsSeq(s), strings.Clone)
		}
	}
	for _, arg := range args {
		if err := expect(name, arg, value.KindStr); err != nil {
			return value.Null, err
		}
	}
	text := args[0].Str()
	switch name {
	case "contains":
		return value.Bool(strings.Contains(s, text)), nil
	case "starts_with", "startswith":
		return value.Bool(strings.HasPrefix(s, text)), nil
	case "ends_with", "endswith":
		return value.Bool(strings.HasSuffix(s, text)), nil
	case "split":
		return pieces(strings.SplitSeq(s, text), strings.Clone)
	}
	if err := value.CheckSize(len(s) + strings.Count(s, text)*(args[1].Size()-len(text))); err != nil {
		return value.Null, err
	}
	return value.Str(strings.ReplaceAll(s, text, args[1].Str())), nil
}

func pieces(all func(func(string) bool), tidy func(string) string) (value.Value, error) {
	var items []value.Value
	for piece := range all {
		if err := value.CheckSize(len(items) * value.ItemSize); err != nil {
			return value.Null, err
		}
		items = append(items, value.Str(tidy(piece)))
	}
	return value.List(items), nil
}

func (m *Machine) mapMethod(receiver value.Value, name string, args []value.Value) (value.Value, error) {
	if name != "get" && name != "contains" {
		m.charge(receiver.Len() * 2 * value.ItemSize)
	}
	switch name {
	case "keys":
		return value.Strs(receiver.Keys()), nil
	case "values":
		return value.List(slices.Clone(receiver.Items())), nil
	}
	key, err := value.KeyText(args[0])
	m.fuel -= int64(len(key) / bytesPerFuel)
	found, ok := receiver.Lookup(key)
	switch {
	case name == "contains":
		return value.Bool(ok), err
	case name == "remove":
		return value.Map(slices.DeleteFunc(receiver.Entries(), func(e value.Entry) bool { return e.Key == key })...), err
	case !ok:
		return args[1], err
	}
	return found, err
}

func (m *Machine) asList(v value.Value) (value.Value, error) {
	if v.Kind() == value.KindRange {
		return m.made(v.AsList())
	}
	return v, nil
}

func (m *Machine) startEach(t *task, receiver value.Value, name string, args []value.Value) error {
	list, err := m.asList(receiver)
	if err != nil {
		return err
	}
	if err := expect(name, args[0], value.KindFunc); err != nil {
		return err
	}
	t.push(list, args[0])
	if len(args) < 2 || args[1].IsNull() {
		t.enter(&each{Method: name}, 2)
		return nil
	}
	if args[1].Kind() != value.KindInt || args[1].Int() < 1 {
		return value.Errorf("argument", "concurrency must be an int of at least 1, not %s", value.Clip(m.show(args[1]), 80))
	}
	t.enter(&concurrentMap{Width: int(args[1].Int())}, 2)
	return nil
}

func (m *Machine) listMethod(receiver value.Value, name string, args []value.Value) (value.Value, error) {
	switch name {
	case "first", "head", "last", "tail":
		if receiver.Len() == 0 {
			return value.Null, nil
		}
		if name == "first" || name == "head" {
			return value.Index(receiver, value.Int(0))
		}
		return value.Index(receiver, value.Int(-1))
	case "contains":
		if receiver.Kind() == value.KindRange && args[0].Kind() == value.KindInt {
			lo, hi := receiver.Bounds()
			return value.Bool(lo <= args[0].Int() && args[0].Int() < hi), nil
		}
	}
	list, err := m.asList(receiver)
	if err != nil {
		return value.Null, err
	}
	items := list.Items()
	if name == "slice" {
		start, end, err := bounds(name, len(items), args)
		m.charge((end - start) * value.ItemSize)
		return value.List(slices.Clone(items[start:end])), err
	}
	m.fuel -= int64(list.Size() / value.ItemSize)
	switch name {
	case "contains":
		if args[0].Size() > 0 {
			m.chargeWalk(args[0].Kind(), list.Size())
		}
		for _, item := range items {
			if same, err := value.Equal(item, args[0]); same || err != nil {
				return value.Bool(same), err
			}
		}
		return value.Bool(false), nil
	case "join":
		if args[0].IsNull() {
			args[0] = value.Str("")
		} else if !args[0].IsText() {
			return value.Null, expect(name, args[0], value.KindStr)
		}
		return m.join(items, args[0])
	case "sort":
		return m.sortBy(items, items)
	case "sum":
		return m.sum(items)
	case "any":
		return value.Bool(slices.ContainsFunc(items, value.Value.Truthy)), nil
	case "all":
		return value.Bool(!slices.ContainsFunc(items, func(v value.Value) bool { return !v.Truthy() })), nil
	}
	m.charge(len(items) * value.ItemSize)
	reversed := slices.Clone(items)
	slices.Reverse(reversed)
	return value.List(reversed), nil
}

func (m *Machine) sum(items []value.Value) (total value.Value, err error) {
	total = value.Int(0)
	m.fuel -= int64(3 * len(items))
	for i, item := range items {
		if !item.IsNumber() && item.Kind() != value.KindMoney && item.Kind() != value.KindDuration {
			return value.Null, value.Errorf("type", "sum cannot add %s", item.TypeName())
		}
		if i == 0 {
			total = item
		} else if total, err = m.arith('+', total, item); err != nil {
			return value.Null, err
		}
	}
	return total, nil
}

// sortBy orders items by their keys, keeping equal ones in place.
func (m *Machine) sortBy(items, keys []value.Value) (value.Value, error) {
	order, keyBytes := make([]int, len(items)), 0
	for i := range order {
		// Whatever can be ordered beside the first key can be beside any other.
		if _, err := value.Compare(keys[0], keys[i]); err != nil {
			return value.Null, err
		}
		order[i], keyBytes = i, keyBytes+keys[i].Size()
	}
	m.charge(len(items) * value.ItemSize)
	m.fuel -= int64((4*len(items) + keyBytes/(8*value.ItemSize)) * bits.Len(uint(len(items))))
	slices.SortFunc(order, func(a, b int) int {
		if byKey, _ := value.Compare(keys[a], keys[b]); byKey != 0 {
			return byKey
		}
		return a - b
	})
	sorted := make([]value.Value, len(items))
	for i, at := range order {
		sorted[i] = items[at]
	}
	return value.List(sorted), nil
}
