package checker

import "github.com/orchard/orchard/internal/core/ir"

// builtinFile gives the type `file`. It is defined at its first use, so that other programs' IR is without it.
func (c *checker) builtinFile() *Symbol {
	if c.fileType == nil {
		var params []*Param
		for _, field := range ir.FileFields() {
			params = append(params, &Param{Field: field})
		}
		c.fileType = &Symbol{Kind: record, Name: ir.FileTypeName, sig: newSignature(params)}
		c.defineType(c.fileType, ir.TypeRecord)
	}
	return c.fileType
}
