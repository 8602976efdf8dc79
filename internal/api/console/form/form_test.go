package form

import (
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"strings"
	"testing"
)

const orderSchema = `{"type":"object","required":["count","price","note","mail","odd","urgent","size","to","tags","any"],"properties":{
	"count":{"type":"integer"}, "price":{"type":"string","pattern":"^-?\\$[0-9]+(\\.[0-9]+)?$"},
	"note":{"type":"string"}, "mail":{"type":"string"}, "odd":{"type":"string"}, "urgent":{"type":"boolean"},
	"size":{"type":"string","enum":["Small","Large"]}, "rate":{"anyOf":[{"type":"number"},{"type":"null"}]},
	"to":{"type":"object","required":["street","fee"],"properties":{"street":{"type":"string"},"fee":{"type":"string","pattern":"^-?\\$"}}},
	"gift":{"anyOf":[{"type":"object","required":["from"],"properties":{"from":{"type":"string"}}},{"type":"null"}]},
	"tags":{"type":"array","items":{"type":"string"}}, "any":{}}}`

const proposedOrder = `{"count":9007199254740993,"price":24.50,"note":"\n two\nlines ","mail":"a\r\nb","odd":"a\rb` + "\u202e" + `","urgent":false,
	"size":"Small","rate":0.10,"to":{"street":"Elm","fee":1.10},"gift":null,"tags":["a",""],"any":{"n":1.00}}`

// asBrowser gives what a browser posts for fields that nobody has touched.
func asBrowser(fields []*Field) url.Values {
	posted := url.Values{}
	for _, f := range fields {
		if f.On {
			posted.Set(f.Name+":on", "on")
		}
		if !f.IsGroup() {
			posted.Set(f.Name, strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n").Replace(f.Text))
		}
		maps.Copy(posted, asBrowser(f.Fields))
	}
	return posted
}

func TestAnEditSendsOnlyWhatChanged(t *testing.T) {
	const unchecked, refused = "unchecked", "refused"
	for _, c := range []struct {
		typed map[string]string
		want  string
	}{
		{nil, ""},
		{map[string]string{"count": " 9007199254740995 "}, `{"count":9007199254740995}`},
		{map[string]string{"price": "20.10", "urgent": "true", "size": "Large"}, `{"price":"$20.10","urgent":true,"size":"Large"}`},
		{map[string]string{"note": " x\r\ny\r\n"}, `{"note":" x\ny\n"}`},
		{map[string]string{"note": ""}, `{"note":""}`},
		{map[string]string{"mail": "a\r\nc"}, `{"mail":"a\r\nc"}`},
		{map[string]string{"odd": `"a\rc"`}, `{"odd":"a\rc"}`},
		{map[string]string{"rate": ""}, `{"rate":null}`},
		{map[string]string{"to.street": "Oak"}, `{"to":{"street":"Oak","fee":1.10}}`},
		{map[string]string{"gift:on": "on", "gift.from": "us"}, `{"gift":{"from":"us"}}`},
		{map[string]string{"tags.0:on": unchecked}, `{"tags":[""]}`},
		{map[string]string{"tags.2:on": "on", "tags.2": "c"}, `{"tags":["a","","c"]}`},
		{map[string]string{"count": "1.5"}, refused},
		{map[string]string{"count": ""}, refused},
		{map[string]string{"price": "1,5"}, refused},
		{map[string]string{"size": "Huge"}, refused},
		{map[string]string{"any": "{"}, refused},
	} {
		form := ForEdits("f", json.RawMessage(orderSchema), json.RawMessage(proposedOrder))
		posted := asBrowser(form.Fields)
		for name, text := range c.typed {
			if posted.Set("f."+name, text); text == unchecked {
				posted.Del("f." + name)
			}
		}
		edits, err := form.Read(posted)
		got := string(edits)
		if errors.Is(err, ErrMisfit) {
			got = refused
		}
		if got != c.want {
			t.Errorf("typing %q gives %s, want %s", c.typed, got, c.want)
		}
	}
}

func TestAnEditDoesNotTurnASecretIntoItsName(t *testing.T) {
	form := ForEdits("f", json.RawMessage(orderSchema), json.RawMessage(`{"to":{"street":"«STREET»","fee":1}}`))
	_, _ = form.Read(url.Values{"f.to.fee": {"$2"}})
	if to := form.Fields[8]; !strings.Contains(to.Problem, "secret") {
		t.Errorf("the problem of %s is %q", to.Name, to.Problem)
	}
}

func TestArgumentsThatTheSchemaLacksGetNoForm(t *testing.T) {
	if ForEdits("f", json.RawMessage(orderSchema), json.RawMessage(`{"count":1,"other":2}`)) != nil {
		t.Error("a form would have hidden an argument")
	}
}

func TestAnAnswerIsWhole(t *testing.T) {
	for _, c := range []struct{ schema, typed, want string }{
		{`{"type":"string"}`, "17", `"17"`},
		{`{"type":"string"}`, "", ""},
		{`{"type":"number"}`, "0.10", "0.10"},
		{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, "", "null"},
		{`{"type":"array","items":{"type":"integer"}}`, "", "[]"},
	} {
		got, err := ForValue("f", "Answer", json.RawMessage(c.schema)).Read(url.Values{"f.value": {c.typed}})
		if string(got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%q as %s gives %s and %v, want %s", c.typed, c.schema, got, err, c.want)
		}
	}
}
