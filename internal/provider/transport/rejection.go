package transport

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
)

const (
	// A provider that asks for a wait this long is out of quota, whatever it calls it.
	longestWait   = 24 * time.Hour
	year          = 365 * 24 * time.Hour // keeps absurd waits from overflowing
	maxErrorDepth = 6
)

var (
	outOfQuota    = regexp.MustCompile(`(?i)insufficient[_ ](quota|balance|credits|funds)|billing_(hard_limit|not_active)|(usage|spend)_limit_(reached|exceeded)|credit[_ ]balance`)
	quotaExceeded = regexp.MustCompile(`(?i)exceeded your current quota`) // Gemini says so of rate limits too, but names a wait
	neverFits     = regexp.MustCompile(`(?i)request too large for`)
	modelSlipped  = regexp.MustCompile(`tool_use_failed|json_validate_failed|output_parse_failed`) // Groq's 400 for malformed output
	lastingKind   = regexp.MustCompile(`invalid_request_error|authentication_error|permission_error|not_found_error|invalid_api_key|invalid_prompt`)
	waitInBody    = regexp.MustCompile(`(?i)(?:try again in |retry in |"retryDelay":\s*")((?:[0-9.]+(?:ms|s|m|h))+)`)
	htmlMarkup    = regexp.MustCompile(`(?is)<script.*?</script>|<style.*?</style>|<[^>]*>`)
)

// Rejection is an error that a provider sent, with a body of any shape.
type Rejection struct {
	Status int // 0 for an error inside a successful response
	Header http.Header
	Body   []byte
}

// Error gives the provider's own words, on one line.
func (r *Rejection) Error() string {
	text := string(r.Body)
	if json.Valid(r.Body) {
		text = cmp.Or(explanation(r.Body, 0), text)
	} else if strings.HasPrefix(strings.TrimSpace(text), "<") {
		text = htmlMarkup.ReplaceAllString(text, " ")
	}
	isGap := func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\ufffd"), isGap), " ")
}

// explanation finds the message in the shapes that servers use for errors.
func explanation(raw json.RawMessage, depth int) string {
	var text string
	var items []json.RawMessage
	if depth > maxErrorDepth || json.Unmarshal(raw, &text) == nil {
		return text
	}
	if json.Unmarshal(raw, &items) == nil && len(items) > 0 {
		return explanation(items[0], depth+1)
	}
	object, _ := dialect.Parse(raw)
	for _, key := range []string{"error", "message", "detail", "errors"} {
		text = explanation(object.Get(key), depth+1)
		if text != "" {
			// OpenRouter keeps the upstream provider's error apart.
			return strings.TrimSpace(text + " " + object.Object("metadata").Text("raw"))
		}
	}
	return ""
}

func (r *Rejection) fault(now time.Time) *effect.ModelFault {
	status := cmp.Or(r.Status, r.statusInBody())
	wait := r.wait(now)
	fault := &effect.ModelFault{
		Status:       status,
		Retryable:    r.willPass(status, wait),
		RetryAfterMS: (wait + time.Millisecond - 1).Milliseconds(),
		MaybeBilled:  r.Status == 0 || modelSlipped.Match(r.Body),
	}
	fault.Overflow, fault.Window = r.overflow(status)
	if fault.Overflow {
		fault.Retryable, fault.MaybeBilled = false, false
	}
	fault.Message = "an error in place of the reply"
	if status != 0 {
		fault.Message = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
	}
	if wait >= longestWait {
		fault.Message += fmt.Sprintf(" (asked to wait %s)", wait.Round(time.Minute))
	}
	if to, err := url.Parse(r.Header.Get("Location")); err == nil && status/100 == 3 {
		to.User, to.RawQuery = nil, ""
		fault.Message += fmt.Sprintf(": the redirect to %q was not followed; set base_url to the final address", to)
	} else if text := r.Error(); text != "" {
		fault.Message += ": " + text
	}
	return fault
}

func (r *Rejection) willPass(status int, wait time.Duration) bool {
	serverSide := status >= http.StatusInternalServerError
	switch {
	case !serverSide && (wait >= longestWait || outOfQuota.Match(r.Body) || neverFits.Match(r.Body)):
		return false
	case !serverSide && wait == 0 && quotaExceeded.Match(r.Body):
		return false
	case modelSlipped.Match(r.Body):
		return true
	case status == 0:
		return !lastingKind.Match(r.Body)
	case status == http.StatusPaymentRequired:
		return wait > 0 // OpenRouter's limit on spending in flight
	}
	return provider.RetryableStatus(status)
}

func (r *Rejection) statusInBody() int {
	body, _ := dialect.Parse(r.Body)
	for _, object := range []dialect.Object{body.Object("error"), body} {
		for _, key := range []string{"code", "status_code", "status"} {
			if status, err := strconv.Atoi(strings.Trim(string(object.Get(key)), `"`)); err == nil && status >= 400 && status <= 599 {
				return status
			}
		}
	}
	return 0
}

// wait is how long the provider asks to be left alone, or 0.
func (r *Rejection) wait(now time.Time) time.Duration {
	if wait := countOf(r.Header.Get("Retry-After-Ms"), time.Millisecond); wait > 0 {
		return wait
	}
	if wait := countOf(r.Header.Get("Retry-After"), time.Second); wait > 0 {
		return wait
	}
	if until, err := http.ParseTime(r.Header.Get("Retry-After")); err == nil {
		if sent, err := http.ParseTime(r.Header.Get("Date")); err == nil {
			now = sent // the two clocks may differ
		}
		return min(max(until.Sub(now), 0), year)
	}
	if match := waitInBody.FindSubmatch(r.Body); match != nil {
		if wait, err := time.ParseDuration(string(match[1])); err == nil {
			return wait
		}
	}
	return 0
}

func countOf(number string, unit time.Duration) time.Duration {
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(n) || n < 0 {
		return 0
	}
	return time.Duration(min(n*float64(unit), float64(year)))
}
