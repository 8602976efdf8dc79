package machine

import (
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// methodCall is a call of a built-in method, with one argument for each of its parameters.
type methodCall struct {
	name     string
	receiver value.Value
	args     []value.Value
	task     *task
}

type method func(*Machine, methodCall) (value.Value, error)

// methods has the code of each of ir.Methods, apart from the walks, which call a function.
var methods = map[value.Kind]map[string]method{
	value.KindStr:  strMethods,
	value.KindList: listMethods,
	value.KindMap:  mapMethods,

	value.KindInt:      numberMethods,
	value.KindFloat:    numberMethods,
	value.KindMoney:    numberMethods,
	value.KindTime:     timeMethods,
	value.KindDuration: {"abs": abs, "min": nearer(-1), "max": nearer(1), "to_json": toJSON},
	value.KindNull:     {"to_json": toJSON},
	value.KindBool:     {"to_json": toJSON},
	value.KindVariant:  {"to_json": toJSON},
}

// callMethod calls a method of the value that lies under n arguments.
func (m *Machine) callMethod(t *task, name string, n int, labels []string) error {
	at := len(t.stack) - n - 1
	receiver := t.stack[at]
	if field := receiver.Get(name); field.Kind() == value.KindFunc {
		t.stack[at] = field
		return m.callValue(t, n, labels)
	}
	kind := methodKind(receiver)
	if kind == value.KindSecret {
		if name != "reveal" || n != 0 {
			return value.SealedError("given to ." + name)
		}
		t.enter(&secretUse{Reveal: true}, 1)
		return nil
	}
	signature, ok := ir.Methods[kind][name]
	if !ok || !m.Version.Has(signature.Rule) {
		return value.Errorf("type", "%s has no method %q", receiver.TypeName(), name)
	}
	if !m.Version.Has(rules.Library) {
		signature = signature.BeforeLibrary()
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
	call := methodCall{name, receiver, args, t}
	m.lend(call)
	if err := m.fitArguments(call, signature); err != nil {
		return err
	}
	if signature.CallsBack() && (signature.Required > 0 || !args[0].IsNull()) {
		return m.startWalk(t, call)
	}
	result, err := methods[kind][name](m, call)
	if err != nil {
		return t.awaitZone(call, err)
	}
	result.Share()
	t.push(result)
	return result.Check()
}

func length(_ *Machine, c methodCall) (value.Value, error) {
	return value.Int(int64(c.receiver.Len())), nil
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
func (c methodCall) bounds() (start, end int, err error) {
	length := c.receiver.Len()
	limits := [2]int{0, length}
	for i, arg := range c.args {
		if i == 1 && arg.IsNull() {
			break
		}
		if err := expect(c.name, arg, value.KindInt); err != nil {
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
