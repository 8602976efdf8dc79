package checker

import "github.com/orchard/orchard/compiler/internal/ast"

// describeFields reads the annotations on the fields of a file's or an agent's records.
func (c *checker) describeFields(members *ast.Members, _ *Agent) {
	for _, d := range members.Records {
		for _, field := range c.Symbols[d.Name].Params() {
			seen := map[string]bool{}
			for _, a := range field.decl.Annotations {
				switch {
				case a.Name.Name != "description":
					c.hintf(a.Name, "a field takes only @description", "unknown annotation @%s", a.Name.Name)
				case !c.once(seen, a.Name, "annotation"):
				case len(a.Args) != 1 || a.Args[0].Name != nil:
					c.errorf(a.Name, "@description takes one argument, without a label")
				default:
					c.text(&field.Description)(&ast.Field{Name: &ast.Ident{Name: "@description"}, Value: a.Args[0].Value})
				}
			}
		}
	}
}
