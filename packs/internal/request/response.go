package request

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/tool/egress"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// maxHeaderForModel keeps one header, such as a security policy, from crowding out the body.
const maxHeaderForModel = 4 << 10

type answer struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers,omitzero"`
	Body    any               `json:"body"` // a string, or a json.RawMessage
}

func answerOf(ctx context.Context, response *egress.Response, withHeaders bool) answer {
	env, text := toolenv.From(ctx), response.Text()
	result := answer{Status: response.Status, Body: text}
	if raw := json.RawMessage(text); json.Valid(raw) {
		result.Body = raw
	}
	if withHeaders || env.ForModel {
		result.Headers = headersOf(response.Header, env)
	}
	if env.Aside != nil {
		env.Aside.RetryAfter = retryAfter(response.Header)
	}
	return result
}

// headersOf gives the headers by their names in lower case. A model gets no cookies, which are often credentials.
func headersOf(header http.Header, env toolenv.Env) map[string]string {
	headers := map[string]string{}
	for name, values := range header {
		name = strings.ToLower(name)
		separator := ", "
		if name == "set-cookie" { // whose dates hold commas
			separator = "\n"
		}
		switch text := strings.Join(values, separator); {
		case !env.ForModel:
			headers[name] = text
		case name != "set-cookie":
			headers[name] = value.Clip(env.Redactor.Text(text), maxHeaderForModel)
		}
	}
	return headers
}

// retryAfter reads seconds or a date. A date is measured by the server's clock if it gave that, since ours may differ.
func retryAfter(header http.Header) time.Duration {
	const longest = 365 * 24 * 3600
	written := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(written, 64); (err == nil || errors.Is(err, strconv.ErrRange)) && seconds > 0 {
		return time.Duration(min(seconds, longest) * float64(time.Second))
	}
	until, err := http.ParseTime(written)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}
