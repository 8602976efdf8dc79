//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// promises are what an OpenAPI document or a list of MCP tools tells a client, one fact to a key.
type promises struct {
	offered  jsonShapes      // each route, parameter, status, property, type and value of an enum
	demanded map[string]bool // each parameter or property of a request that must be given, as "PLACE requires NAME"
}

// wording is what may change in a document without breaking a client.
var wording = []string{"description", "summary", "title", "example", "examples", "info", "tags", "servers"}

func promisesOf(t testing.TB, document json.RawMessage) promises {
	p := promises{jsonShapes{}, map[string]bool{}}
	p.add(t, document, "", document, nil)
	return p
}

// add follows each reference, so that a schema may be renamed. Those that it is inside of are not followed again.
func (p promises) add(t testing.TB, document json.RawMessage, place string, value json.RawMessage, inside []string) {
	p.offered[place] = true
	switch value[0] {
	case '[':
		var items []json.RawMessage
		must(t, json.Unmarshal(value, &items))
		for _, item := range items {
			var named struct{ Name string }
			_ = json.Unmarshal(item, &named) // Only parameters and tools have names.
			p.add(t, document, place+"["+named.Name+"]", item, inside)
		}
	case '{':
		var fields map[string]json.RawMessage
		must(t, json.Unmarshal(value, &fields))
		if fields["$defs"] != nil { // The references in a tool's schema begin at that schema.
			document = value
		}
		for key, field := range fields {
			isKeyword := !strings.HasSuffix(place, ".properties")
			switch {
			case isKeyword && (slices.Contains(wording, key) || key == "components" || key == "$defs"):
			case isKeyword && key == "$ref":
				if !slices.Contains(inside, string(field)) {
					p.add(t, document, place, resolve(t, document, field), append(slices.Clone(inside), string(field)))
				}
			case isKeyword && key == "required" && !strings.Contains(place, ".responses.") && !strings.Contains(place, ".outputSchema"):
				p.demand(place, field)
			default:
				p.add(t, document, place+"."+key, field, inside)
			}
		}
	default:
		p.offered[fmt.Sprintf("%s = %s", place, value)] = true
	}
}

func (p promises) demand(place string, required json.RawMessage) {
	var names []string
	_ = json.Unmarshal(required, &names) // A parameter or a body has true or false in place of names.
	for _, name := range names {
		p.demanded[place+" requires "+name] = true
	}
	if string(required) == "true" {
		p.demanded[place[:strings.LastIndexAny(place, ".[")]+" requires "+place] = true
	}
}

func resolve(t testing.TB, document, reference json.RawMessage) json.RawMessage {
	for _, key := range strings.Split(strings.Trim(string(reference), `"`), "/")[1:] {
		var fields map[string]json.RawMessage
		must(t, json.Unmarshal(document, &fields))
		if document = fields[key]; document == nil {
			t.Fatalf("%s leads nowhere", reference)
		}
	}
	return document
}

// broken lists what a client of the earlier promises would miss, or would now have to send.
func (p promises) broken(before promises) (breaks []string) {
	for _, fact := range slices.Sorted(maps.Keys(before.offered)) {
		if !p.offered[fact] {
			breaks = append(breaks, "lost "+fact)
		}
	}
	for _, demand := range slices.Sorted(maps.Keys(p.demanded)) {
		if place, _, _ := strings.Cut(demand, " requires "); before.offered[place] && !before.demanded[demand] {
			breaks = append(breaks, "now "+demand)
		}
	}
	return breaks
}

func TestPromisesMayOnlyGrow(t *testing.T) {
	t.Parallel()
	const document = `{"paths": {"/runs": {"post": {"summary": "Start", "parameters": [{"name": "wait", "required": false}],
		"requestBody": {"$ref": "#/components/Start"}, "responses": {"201": {"required": ["id"]}}}}},
		"components": {"Start": {"required": ["agent"], "properties": {"title": {"type": "string"}, "next": {"$ref": "#/components/Start"}}}}}`
	before := promisesOf(t, json.RawMessage(document))
	for _, c := range []struct {
		old, with string
		breaks    bool
	}{
		{"Start", "Begin", false},
		{`"/runs"`, `"/more": {"get": {"parameters": [{"name": "id", "required": true}]}}, "/runs"`, false},
		{`["agent"]`, `[]`, false},
		{`"/runs"`, `"/jobs"`, true},
		{`"201"`, `"200"`, true},
		{`"title"`, `"name"`, true},
		{`"string"`, `"integer"`, true},
		{`["id"]`, `[]`, true},
		{`["agent"]`, `["agent", "title"]`, true},
		{`false`, `true`, true},
		{`"parameters": [`, `"parameters": [{"name": "key", "required": true}, `, true},
	} {
		breaks := promisesOf(t, json.RawMessage(strings.ReplaceAll(document, c.old, c.with))).broken(before)
		if c.breaks != (len(breaks) > 0) {
			t.Errorf("%s in place of %s gave %q", c.with, c.old, breaks)
		}
	}
}

func wantPromisesKept(t *testing.T, ask func(*project) json.RawMessage, atLeast string) {
	forEachReleaseSince2(t, func(t *testing.T, r *pastRelease) {
		before := promisesOf(t, ask(newShop(t).using(r.binary(t))))
		if !before.offered[atLeast] {
			t.Fatalf("the release lacks %s", atLeast)
		}
		for _, change := range promisesOf(t, ask(newShop(t))).broken(before) {
			t.Error(change)
		}
		t.Logf("compared %d facts", len(before.offered))
	})
}

func TestHTTPRoutesAreCompatible(t *testing.T) {
	t.Parallel()
	wantPromisesKept(t, func(p *project) json.RawMessage {
		return decode[json.RawMessage](p.orch("api", "--openapi").wantCode(0))
	}, ".paths./v1/runs.get")
}

func TestMCPToolsAreCompatible(t *testing.T) {
	t.Parallel()
	wantPromisesKept(t, listMCPTools, ".tools[orch-get-run].inputSchema")
}

func listMCPTools(p *project) json.RawMessage {
	cmd := p.command(p.program, "mcp", "main.orch", "--role", "approve")
	input, err := cmd.StdinPipe()
	must(p.t, err)
	server := p.launch(cmd)
	_, err = fmt.Fprintln(input, `{"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": {`+
		`"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {},`+
		`"io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"}}}}`)
	must(p.t, err)
	server.until("the list of tools", func() bool { return strings.HasSuffix(server.stdout.String(), "\n") })
	must(p.t, input.Close())
	listed := decode[struct {
		Result struct{ Tools json.RawMessage }
	}](server.wait().wantCode(0))
	return fmt.Appendf(nil, `{"tools": %s}`, listed.Result.Tools)
}
