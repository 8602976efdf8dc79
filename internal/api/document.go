package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

func init() {
	huma.ValidateStrictCasing = true // A field's name in another case is unknown, as the document says.
}

// newConfig leaves out huma's page of docs, which loads scripts from another host, and its $schema fields.
func newConfig(version string) huma.Config {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[effect.JSON](), reflect.TypeFor[json.RawMessage]())
	schemas.RegisterTypeAlias(reflect.TypeFor[runs.State](), reflect.TypeFor[state]())
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI:  "3.1.0",
			Info:     &huma.Info{Title: "Orchard", Version: cmp.Or(version, "unknown")},
			Security: []map[string][]string{{"token": {}}},
			Components: &huma.Components{
				Schemas:         schemas,
				SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer", Description: "From `orch token create`."}},
			},
		},
		Formats:                      huma.DefaultFormats,
		DefaultFormat:                "application/json",
		RejectUnknownQueryParameters: true,
		Transformers:                 []huma.Transformer{dropEchoes},
	}
}

func (s *server) addDocument() {
	document := sync.OnceValues(func() ([]byte, error) { return json.Marshal(s.api.OpenAPI()) })
	serve := func(context.Context, *service.Caller, *struct{}) (*reply[jsonObject], error) {
		encoded, err := document()
		return &reply[jsonObject]{jsonObject{encoded}}, err
	}
	route(s, huma.Operation{OperationID: "get-openapi", Method: http.MethodGet, Path: "/v1/openapi.json", Summary: "Get this document"}, serve)
	route(s, huma.Operation{Hidden: true, Method: http.MethodGet, Path: "/openapi.json"}, serve)
}

// jsonObject is an object as it was written, so that its numbers keep every digit.
type jsonObject struct{ json.RawMessage }

func (jsonObject) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
}

// given is nil for an object that was absent or null.
func (o jsonObject) given() json.RawMessage {
	if string(o.RawMessage) == "null" {
		return nil
	}
	return o.RawMessage
}

// state stands for runs.State in the document.
type state string

func (state) Schema(huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, s := range runs.States() {
		schema.Enum = append(schema.Enum, string(s))
	}
	return schema
}

// allowNullForAbsent makes the document say what huma does, which is to take null for any optional field of a body.
func allowNullForAbsent(document *huma.OpenAPI) {
	seen := map[*huma.Schema]bool{}
	var visit func(*huma.Schema)
	visit = func(schema *huma.Schema) {
		if schema != nil && schema.Ref != "" {
			schema = document.Components.Schemas.SchemaFromRef(schema.Ref)
		}
		if schema == nil || seen[schema] {
			return
		}
		seen[schema] = true
		visit(schema.Items)
		for name, field := range schema.Properties {
			visit(field)
			if field.Type == "" || slices.Contains(schema.Required, name) {
				continue
			}
			field.Nullable = true
			if field.Enum != nil {
				field.Enum = append(field.Enum, nil)
			}
		}
	}
	for _, path := range document.Paths {
		if path.Post != nil && path.Post.RequestBody != nil {
			for _, content := range path.Post.RequestBody.Content {
				visit(content.Schema)
			}
		}
	}
}

// schemaOf adds a type to the document, and gives a reference to it.
func schemaOf[T any](s *server) *huma.Schema {
	return s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}
