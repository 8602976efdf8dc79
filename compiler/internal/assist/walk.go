package assist

import (
	"reflect"
	"slices"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/source"
)

// walk visits each node under root, with the path that leads to it: the outermost first, and the node last.
// The parts of a tree share no interface, hence any. Reflection lets a new kind of node be walked with no change here.
func walk(root any, visit func(path []any)) {
	var path []any
	var enter func(reflect.Value)
	enter = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Interface:
			enter(v.Elem())
		case reflect.Pointer:
			if !v.IsNil() {
				path = append(path, v.Interface())
				visit(path)
				enter(v.Elem())
				path = path[:len(path)-1]
			}
		case reflect.Struct:
			for i := range v.NumField() {
				enter(v.Field(i))
			}
		case reflect.Slice:
			for i := range v.Len() {
				enter(v.Index(i))
			}
		}
	}
	enter(reflect.ValueOf(root))
}

// spot is a name in the tree, with the nodes around it.
type spot struct {
	name                *ast.Ident
	parent, grandparent any
}

// spotAt finds the name that holds offset, or ends there.
func (v *View) spotAt(offset int) (found spot, ok bool) {
	walk(v.main.Tree, func(path []any) {
		name, isName := path[len(path)-1].(*ast.Ident)
		if !isName || name.Name == "" || offset < name.Start || offset > name.End {
			return
		}
		around := slices.Concat([]any{nil}, path[max(len(path)-3, 0):len(path)-1])
		found = spot{name: name, parent: around[len(around)-1], grandparent: around[len(around)-2]}
		ok = true
	})
	return found, ok
}

// extent reaches from a declaration's name to the end of its last part.
func extent(name *ast.Ident, declaration any) source.Span {
	whole := name.Span
	walk(declaration, func(path []any) {
		if node, ok := path[len(path)-1].(ast.Node); ok {
			whole.End = max(whole.End, node.Range().End)
		}
	})
	return whole
}
