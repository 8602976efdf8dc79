// Package apicheck finds the changes to a module's Go API that could break a program outside it.
//
// It differs from apidiff in how it treats a type of an internal package that an exported signature names. No outside
// program can spell such a type, so it may move or take another name. Its exported fields and methods can be reached,
// so they must stay. apidiff reports the move, and does not look inside.
package apicheck

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// Breaks describes each incompatible change from old to current. Additions are compatible.
//
// The packages in shallow, given by their folders, are held to their own names, fields and signatures. The internal
// types that only they lead to may change.
func Breaks(old, current *API, shallow ...string) []string {
	c := &comparison{old: old, successors: map[*types.TypeName]*types.TypeName{}}
	for _, path := range slices.Sorted(maps.Keys(old.packages)) {
		folder := strings.TrimPrefix(path, old.module+"/")
		if current.packages[path] == nil {
			c.report(folder, "was removed")
			continue
		}
		c.shallow = slices.Contains(shallow, folder)
		c.comparePackage(folder, old.packages[path].Scope(), current.packages[path].Scope())
	}
	return c.breaks
}

type comparison struct {
	old     *API
	shallow bool // for the package in hand
	// successors has what became of each type that outside programs cannot spell.
	successors map[*types.TypeName]*types.TypeName
	breaks     []string
}

func (c *comparison) report(where, change string) { c.breaks = append(c.breaks, where+" "+change) }

func (c *comparison) comparePackage(folder string, old, current *types.Scope) {
	for _, name := range old.Names() {
		if before := old.Lookup(name); before.Exported() {
			c.compareObject(folder+"."+name, before, current.Lookup(name))
		}
	}
}

// compareObject compares a constant, variable, function, type, field or method with its namesake, which may be nil.
func (c *comparison) compareObject(where string, old, current types.Object) {
	switch {
	case current == nil:
		c.report(where, "was removed")
	case kindOf(old) != kindOf(current):
		c.report(where, fmt.Sprintf("was a %s, and is a %s", kindOf(old), kindOf(current)))
	case valueOf(old) != valueOf(current):
		c.report(where, fmt.Sprintf("was %s, and is %s", valueOf(old), valueOf(current)))
	case isDefinition(old):
		c.compareDefinition(where, old.Type(), current.Type())
	case !c.corresponds(where, old.Type(), current.Type()):
		c.reportType(where, old.Type(), current.Type())
	}
}

func (c *comparison) reportType(where string, old, current types.Type) {
	byName := (*types.Package).Name
	c.report(where, fmt.Sprintf("was %s, and is %s", types.TypeString(old, byName), types.TypeString(current, byName)))
}

func kindOf(object types.Object) string {
	switch object.(type) {
	case *types.Const:
		return "constant"
	case *types.Func:
		return "function"
	case *types.TypeName:
		return "type"
	}
	return "variable"
}

func valueOf(object types.Object) string {
	if constant, ok := object.(*types.Const); ok {
		return constant.Val().ExactString()
	}
	return ""
}

func isDefinition(object types.Object) bool {
	name, ok := object.(*types.TypeName)
	return ok && !name.IsAlias()
}

// compareDefinition compares what a program can do with a defined type.
func (c *comparison) compareDefinition(where string, old, current types.Type) {
	current = types.Unalias(current)
	if !c.sameTypeParams(where, typeParamsOf(old), typeParamsOf(current)) {
		c.report(where, "has other type parameters")
	}
	before, wasStruct := old.Underlying().(*types.Struct)
	_, isStruct := current.Underlying().(*types.Struct)
	if wasStruct && isStruct {
		c.compareFields(where, before, current)
	} else if !c.corresponds(where, old.Underlying(), current.Underlying()) {
		c.reportType(where, old.Underlying(), current.Underlying())
	}
	if types.Comparable(old) && !types.Comparable(current) {
		c.report(where, "can no longer be compared with ==")
	}
	c.compareMethods(where, old, current)
}

func typeParamsOf(t types.Type) *types.TypeParamList {
	if named, ok := t.(*types.Named); ok {
		return named.TypeParams()
	}
	return nil
}

func (c *comparison) compareFields(where string, old *types.Struct, current types.Type) {
	for field := range old.Fields() {
		promoted, isStruct := field.Type().Underlying().(*types.Struct)
		switch {
		case field.Exported():
			namesake, _, _ := types.LookupFieldOrMethod(current, true, nil, field.Name())
			c.compareObject(where+"."+field.Name(), field, namesake)
		case field.Embedded() && isStruct:
			c.compareFields(where, promoted, current)
		}
	}
}

func (c *comparison) compareMethods(where string, old, current types.Type) {
	onValue := types.NewMethodSet(old)
	for method := range types.NewMethodSet(types.NewPointer(old)).Methods() {
		if !method.Obj().Exported() {
			continue
		}
		name := method.Obj().Name()
		needsPointer := onValue.Lookup(nil, name) == nil
		namesake, _, _ := types.LookupFieldOrMethod(current, needsPointer, nil, name)
		c.compareObject(where+"."+name, method.Obj(), namesake)
	}
}
