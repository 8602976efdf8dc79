package request

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

func serve(t *testing.T, handler http.HandlerFunc) (context.Context, string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return toolenv.With(t.Context(), toolenv.Env{Egress: effect.Egress{Local: true}, Aside: new(toolenv.Aside)}), server.URL
}

func TestAMapIsSentAsTheFormThatIsDeclared(t *testing.T) {
	ctx, url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseMultipartForm(1 << 20) // it reads the other kind too
		_, _ = fmt.Fprint(w, r.PostForm)
	})
	const form = `{"key":"k9+Z/w&x== é","tag":["a",2.50],"none":null,"items":[{"id":12345678901234567891,"x":[1,2]}]}`
	const want = "map[items[0][id]:[12345678901234567891] items[0][x][0]:[1] items[0][x][1]:[2] key:[k9+Z/w&x== é] tag:[a 2.50]]"
	for _, declared := range []string{urlEncodedForm, "Application/X-WWW-Form-Urlencoded; charset=UTF-8", multipartForm} {
		args := arguments{Method: "POST", URL: url, Headers: map[string]string{"content-type": declared}, Body: json.RawMessage(form)}
		if got, err := send(ctx, args); got.Body != want {
			t.Errorf("%s: the server read %v, %v", declared, got.Body, err)
		}
		args.Body = json.RawMessage(`{"scan": {"name": "a.png", "type": "image/png", "size": 1, "hash": "0", "text_size": 0}}`)
		if _, err := send(ctx, args); err == nil || !strings.Contains(err.Error(), "cannot upload") {
			t.Errorf("a file gave %v", err)
		}
		args.Body = json.RawMessage("[1]")
		if _, err := send(ctx, args); err == nil || !strings.Contains(err.Error(), "must be a map") {
			t.Errorf("a list gave %v", err)
		}
	}
}

func TestHeadersAreForThoseWhoAsk(t *testing.T) {
	ctx, url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Link"], w.Header()["Set-Cookie"] = []string{"<a>", "<b>"}, []string{"a=1", "b=2"}
		w.Header().Set("Retry-After", "7")
	})
	plain, _ := send(ctx, arguments{URL: url})
	full, _ := sendForCode(ctx, builtinArguments{arguments{URL: url}, true})
	env := toolenv.From(ctx)
	env.ForModel = true
	shown, _ := send(toolenv.With(ctx, env), arguments{URL: url})
	if plain.Headers != nil || full.Headers["set-cookie"] != "a=1\nb=2" || shown.Headers["link"] != "<a>, <b>" || shown.Headers["set-cookie"] != "" {
		t.Errorf("got %v, %v and %v", plain, full, shown)
	}
	dated := retryAfter(http.Header{"Date": {"Wed, 02 Jan 2030 03:04:05 GMT"}, "Retry-After": {"Wed, 02 Jan 2030 03:05:05 GMT"}})
	if env.Aside.RetryAfter != 7*time.Second || dated != time.Minute {
		t.Errorf("the waits are %v and %v", env.Aside.RetryAfter, dated)
	}
}

func TestCookiesLastForOneRequestsRedirects(t *testing.T) {
	redirects := 0
	ctx, url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("seen"); err != nil {
			redirects++
			w.Header().Set("Set-Cookie", "seen=1; Path=/")
			http.Redirect(w, r, "/", http.StatusFound)
			return
		}
		_, _ = fmt.Fprint(w, r.Header.Get("Cookie"))
	})
	for turn := 1; turn <= 2; turn++ {
		got, err := send(ctx, arguments{URL: url, Headers: map[string]string{"Cookie": "mine=2"}})
		if got.Body != "mine=2; seen=1" || redirects != turn {
			t.Errorf("got %v, %v after %d redirects", got.Body, err, redirects)
		}
	}
}
