package typejson

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// document is decoded JSON, for which the library has no more precise type.
type (
	document = any
	object   = map[string]document
	array    = []document
)

// complaint words one way in which arguments miss their schema. The library only tells which keyword refused
// which value. Programs and models read the words and histories hold them, so they must not change with it.
func (v *Validator) complaint(e *jsonschema.ValidationError, args document, version rules.Version) string {
	words := ""
	// Under propertyNames it is the name that was refused, and not the value at the location.
	if pointer, ours := strings.CutPrefix(e.AbsoluteKeywordLocation, v.schema.Location); ours && !strings.Contains(e.KeywordLocation, "/propertyNames") {
		last := max(strings.LastIndexByte(pointer, '/'), 0)
		schema, _ := follow(v.source, pointer[:last]).(object)
		given := follow(args, e.InstanceLocation)
		if pattern, _ := schema["pattern"].(string); patternWords[pattern] != "" && version.Has(rules.PlainAmounts) {
			return "expected " + patternWords[pattern] + ", but got " + described(given)
		}
		words = refusal(schema, strings.TrimPrefix(pointer[last:], "/"), follow(v.source, pointer), given)
	}
	switch {
	// The library garbles a percent sign in an enum, and earlier runs recorded that too.
	case !version.Has(rules.OwnWords) && (words == "" || strings.Contains(e.Message, "%!")):
		return e.Message
	case words == "":
		return "does not meet the schema at " + strings.TrimPrefix(e.KeywordLocation, "/")
	}
	return words
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// follow gives the value at a JSON pointer whose steps are escaped as in a URL, or nil.
func follow(at document, pointer string) document {
	for _, step := range strings.Split(pointer, "/")[1:] {
		step, _ = url.PathUnescape(step) // the library escaped it
		items, _ := at.(array)
		fields, _ := at.(object)
		at = fields[pointerEscapes.Replace(step)]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			at = items[i]
		}
	}
	return at
}

// sizeWords and boundWords have the words of each keyword that sets a number, given it and what was found.
var (
	sizeWords = map[string]string{
		"minProperties": "minimum %s properties allowed, but found %d properties",
		"maxProperties": "maximum %s properties allowed, but found %d properties",
		"minItems":      "minimum %s items required, but found %d items",
		"maxItems":      "maximum %s items required, but found %d items",
		"minLength":     "length must be >= %s, but got %d",
		"maxLength":     "length must be <= %s, but got %d",
	}
	boundWords = map[string]string{
		"minimum":          "must be >= %v but found %v",
		"maximum":          "must be <= %v but found %v",
		"exclusiveMinimum": "must be > %v but found %v",
		"exclusiveMaximum": "must be < %v but found %v",
		"multipleOf":       "%[2]v not multipleOf %[1]v",
	}
)

// refusal says why a keyword of a schema, which has this setting, refuses a value. It gives "" for a rare keyword.
func refusal(schema object, keyword string, setting, given document) string {
	fields, _ := given.(object)
	text, isText := setting.(string)
	number, isNumber := setting.(json.Number)
	bound, _ := number.Float64()
	switch {
	case keyword == "additionalProperties":
		return "unknown " + strings.Join(unknownNames(schema, fields), ", ")
	case keyword == "const":
		return oneOf(array{setting})
	case setting == false && keyword != "additionalItems":
		return "not allowed"
	case keyword == "enum":
		return oneOf(listOf(setting))
	case keyword == "type":
		return "expected " + strings.Join(textsOf(setting), " or ") + ", but got " + typeOf(given)
	case keyword == "required":
		return "missing properties: " + strings.Join(missingNames(textsOf(setting), fields), ", ")
	case keyword == "pattern" && isText:
		return "does not match pattern " + quoted(text)
	case sizeWords[keyword] != "" && isNumber:
		return fmt.Sprintf(sizeWords[keyword], strconv.FormatFloat(bound, 'f', 0, 64), sizeOf(given))
	case boundWords[keyword] != "" && isNumber:
		return fmt.Sprintf(boundWords[keyword], bound, given)
	}
	return ""
}

func missingNames(required []string, fields object) (missing []string) {
	for _, name := range required {
		if _, given := fields[name]; !given {
			missing = append(missing, quoted(name))
		}
	}
	return missing
}

func unknownNames(schema, fields object) (unknown []string) {
	declared, _ := schema["properties"].(object)
	patterns, _ := schema["patternProperties"].(object)
	//workflowcheck:ignore the names are sorted before use
	for name := range fields {
		_, known := declared[name]
		//workflowcheck:ignore any match will do
		for pattern := range patterns {
			matches, _ := regexp.MatchString(pattern, name) // the schema compiled, and so does its pattern
			known = known || matches
		}
		if !known {
			unknown = append(unknown, strings.Split(quoted(name), ", ")...)
		}
	}
	slices.Sort(unknown)
	return unknown
}

func oneOf(allowed array) string {
	shown := make([]string, len(allowed))
	for i, v := range allowed {
		switch typeOf(v) {
		case "object", "array":
			return ""
		case "string", "number":
			shown[i] = strconv.Quote(fmt.Sprint(v))
		default:
			shown[i] = fmt.Sprint(v)
		}
	}
	if len(shown) == 1 {
		return "value must be " + shown[0]
	}
	return "value must be one of " + strings.Join(shown, ", ")
}

func listOf(v document) array {
	if items, ok := v.(array); ok {
		return items
	}
	return array{v}
}

func textsOf(v document) (texts []string) {
	for _, item := range listOf(v) {
		texts = append(texts, fmt.Sprint(item))
	}
	return texts
}

func typeOf(v document) string {
	switch v.(type) {
	case bool:
		return "boolean"
	case json.Number:
		return "number"
	case string:
		return "string"
	case array:
		return "array"
	case object:
		return "object"
	}
	return "null"
}

// described gives a text itself, and the type of anything else.
func described(v document) string {
	if text, ok := v.(string); ok {
		return shown(value.Str(text))
	}
	return typeOf(v)
}

func sizeOf(v document) int {
	text, _ := v.(string)
	items, _ := v.(array)
	fields, _ := v.(object)
	return utf8.RuneCountInString(text) + len(items) + len(fields)
}

var singleQuoting = strings.NewReplacer(`\"`, `"`, `'`, `\'`)

func quoted(name string) string {
	escaped := strconv.Quote(name)
	return "'" + singleQuoting.Replace(escaped[1:len(escaped)-1]) + "'"
}
