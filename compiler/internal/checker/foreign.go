package checker

const (
	appendHint = "a list is a value, which no method changes; write xs += [item]"
	lengthHint = "write x.length"
)

// foreignMembers has hints for the fields and methods of other languages.
var foreignMembers = map[string]string{
	"push": appendHint, "append": appendHint, "extend": "write xs += others", "pop": "take xs.last(), then write xs = xs.slice(0, -1)",
	"len": lengthHint, "size": lengthHint, "is_empty": "write x.length == 0",
	"includes": `did you mean "contains"?`, "has": `did you mean "contains"?`,
	"to_upper": `did you mean "upper"?`, "toUpperCase": `did you mean "upper"?`,
	"to_lower": `did you mean "lower"?`, "toLowerCase": `did you mean "lower"?`,
	"to_string": `put it in text: "{x}"`, "toString": `put it in text: "{x}"`, "to_str": `put it in text: "{x}"`,
	"forEach": "write for x in xs { ... }", "for_each": "write for x in xs { ... }",
}

// foreignNames has hints for the functions and constants of other languages.
var foreignNames = map[string]string{
	"len": lengthHint, "str": `put it in text: "{x}"`, "int": "write x.to_int()", "float": "write x.to_float()",
	"print": "write emit x", "range": "write 0..n", "sorted": "write xs.sort()", "sum": "write xs.sum()",
	"None": `did you mean "null"?`, "nil": `did you mean "null"?`, "undefined": `did you mean "null"?`,
}

// MemberHint says what to write for a field or a method of another language, or gives "".
func MemberHint(name string) string { return foreignMembers[name] }
