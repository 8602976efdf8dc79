package request

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

func TestBodiesAndHeaders(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusTeapot)
		_, _ = fmt.Fprintf(w, `{"type":%q,"key":%q,"sent":%q}`, r.Header.Get("Content-Type"), r.Header.Get("Idempotency-Key"), body)
	}))
	defer server.Close()
	ctx := toolenv.With(t.Context(), toolenv.Env{Key: "k-1", Egress: effect.Egress{Local: true}})
	for more, want := range map[string]string{
		`"body":null`:            `{"type":"","key":"k-1","sent":""}`,
		`"body":{"b":1.0,"a":2}`: `{"type":"application/json","key":"k-1","sent":"{\"b\":1.0,\"a\":2}"}`,
		`"body":"[1]"`:           `{"type":"application/json","key":"k-1","sent":"[1]"}`,
		`"body":"é"`:             `{"type":"text/plain; charset=utf-8","key":"k-1","sent":"é"}`,
		`"body":"a=1","headers":{"content-type":"x/y","idempotency-key":"mine\n"}`: `{"type":"x/y","key":"mine","sent":"a=1"}`,
	} {
		args := json.RawMessage(fmt.Sprintf(`{"method":"post","url":%q,%s}`, server.URL, more))
		if err := Builtin().ValidateArgs(args); err != nil {
			t.Fatal(err)
		}
		if got, err := Builtin().Call(ctx, args); string(got) != `{"status":418,"body":`+want+`}` {
			t.Errorf("%s: got %s, %v; want %s", more, got, err, want)
		}
	}
}
