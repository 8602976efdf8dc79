package anthropic

import (
	"errors"
	"net/http"
	"regexp"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
	"github.com/orchard/orchard/internal/provider/transport"
)

// The quirks. Runs keep these names in their history.
const (
	noTemperature  = "no_temperature"
	schemaInPrompt = "schema_in_prompt"
	noCache        = "no_cache"
	noThinking     = "no_thinking"
	bearerKey      = "bearer_key"
)

const statusOverloaded = 529

// statusOfKind gives an error inside a stream the status that it would have had before it.
var statusOfKind = map[string]int{
	"invalid_request_error": http.StatusBadRequest,
	"authentication_error":  http.StatusUnauthorized,
	"billing_error":         http.StatusPaymentRequired,
	"permission_error":      http.StatusForbidden,
	"not_found_error":       http.StatusNotFound,
	"request_too_large":     http.StatusRequestEntityTooLarge,
	"rate_limit_error":      http.StatusTooManyRequests,
	"api_error":             http.StatusInternalServerError,
	"timeout_error":         http.StatusGatewayTimeout,
	"overloaded_error":      statusOverloaded,
}

var (
	spendLimit = regexp.MustCompile(`spend_limit_reached`) // a 429 that waiting does not mend

	namesTemperature = regexp.MustCompile(`(?i)temperature`)
	namesSchema      = regexp.MustCompile(`(?i)output[_ ](config|format)|structured output|\bschemas?\b|grammar`)
	namesCache       = regexp.MustCompile(`(?i)cache_control|prompt caching`)
	// CompleteSigned foresees a changed conversation, but not a signature that a gateway's other upstream made.
	badThinking = regexp.MustCompile(`(?i)signature|thinking.? blocks?`)
)

// refine adds to a fault what only Anthropic's own errors tell.
func (r request) refine(fault *effect.ModelFault, err error, tried []string) {
	if errors.Is(err, errNotMessage) {
		fault.Message, fault.Retryable, fault.MaybeBilled = err.Error(), false, false
	}
	var rejection *transport.Rejection
	if !errors.As(err, &rejection) {
		return
	}
	body, _ := dialect.Parse(rejection.Body)
	if status := statusOfKind[body.Object("error").Text("type")]; fault.Status == 0 && status != 0 {
		fault.Status, fault.Retryable = status, fault.Retryable && provider.RetryableStatus(status)
	}
	switch {
	case fault.Overflow: // no quirk would help
	case fault.Status == http.StatusRequestEntityTooLarge:
		fault.Overflow = true
	case spendLimit.Match(rejection.Body):
		fault.Retryable = false
	case !fault.Retryable && (fault.Status == http.StatusBadRequest || fault.Status == http.StatusUnprocessableEntity):
		r.suggestQuirk(fault, rejection.Error(), tried)
	}
}

// suggestBearer answers a gateway that has not taken the key, since some read only the Authorization header.
func (m *model) suggestBearer(fault *effect.ModelFault, tried []string) {
	denied := fault.Status == http.StatusUnauthorized || fault.Status == http.StatusForbidden
	atGateway := m.endpoint.URL.Hostname() != "api.anthropic.com"
	if denied && atGateway && !fault.Overflow && m.endpoint.Key != "" && !slices.Contains(tried, bearerKey) {
		fault.Quirk, fault.Message = bearerKey, "sending the key as a bearer token after "+fault.Message
	}
}

// suggestQuirk names the change that would get this request accepted. Each is suggested once, so the attempts end.
func (r request) suggestQuirk(fault *effect.ModelFault, words string, tried []string) {
	for _, remedy := range []struct {
		applies       bool
		quirk, action string
	}{
		{r.noEffort != "" && namesEffort.MatchString(words) && (!r.hasThinking() || !badThinking.MatchString(words)), r.noEffort, "leaving effort out"},
		{r.Output.Format != nil && namesSchema.MatchString(words), schemaInPrompt, "putting the schema in the prompt"},
		{r.Temperature != nil && namesTemperature.MatchString(words), noTemperature, "leaving temperature out"},
		{namesCache.MatchString(words), noCache, "turning prompt caching off"},
		{r.hasThinking() && badThinking.MatchString(words), provider.FreshThinking, "leaving the thinking so far out"},
		{r.hasThinking() && badThinking.MatchString(words), noThinking, "leaving earlier thinking out"},
	} {
		if remedy.applies && !slices.Contains(tried, remedy.quirk) {
			fault.Quirk, fault.Message = remedy.quirk, remedy.action+" after "+fault.Message
			return
		}
	}
}
