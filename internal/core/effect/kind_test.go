package effect

import (
	"reflect"
	"testing"
)

func TestEachPointerOfAnEffectHasAKindOfItsOwn(t *testing.T) {
	taken := map[Kind]string{KindUnknown: "an unknown effect"}
	for field := range reflect.TypeFor[Effect]().Fields() {
		if field.Type.Kind() != reflect.Pointer {
			continue
		}
		var e Effect
		reflect.ValueOf(&e).Elem().FieldByIndex(field.Index).Set(reflect.New(field.Type.Elem()))
		if other, clash := taken[e.Kind()]; clash {
			t.Errorf("%s has the kind of %s", field.Name, other)
		}
		taken[e.Kind()] = field.Name
	}
}
