package ir

// Shape is the schema of a tool's result, as far as its Go type tells. A nil Shape is any value.
type Shape struct {
	Kind   TypeKind
	Elem   *Shape       // of a list or a map
	Fields []ShapeField // of a record
}

// ShapeField is a field of a record.
type ShapeField struct {
	Name  string
	Shape *Shape
}
