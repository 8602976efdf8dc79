package openai

import (
	"errors"
	"net/http"
	"regexp"
	"slices"

	"github.com/orchard/orchard/internal/effect"
	"github.com/orchard/orchard/internal/provider/transport"
)

// The quirks. Runs keep these names in their history.
const (
	otherTokenLimit = "other_token_limit"
	noTemperature   = "no_temperature"
	noStreamOptions = "no_stream_options"
	noStream        = "no_stream"
	noReasoning     = "no_reasoning"
	schemaInPrompt  = "schema_in_prompt"
)

var (
	// Tells a refusal of the parameter from a complaint about its value.
	unsupported = regexp.MustCompile(`(?i)unsupported|not support|n't support|unknown|unrecogni[sz]ed|unexpected|not permitted|not allowed|forbidden|deprecated|instead|use .?max_|invalid param`)
	tooLarge    = regexp.MustCompile(`(?i)too (large|big|high)|exceed|at most|context (length|window)`)

	namesTokenLimit    = regexp.MustCompile(`max_(completion_)?tokens`)
	namesTemperature   = regexp.MustCompile(`(?i)temperature`)
	namesStreamOptions = regexp.MustCompile(`stream_options|include_usage`)
	namesStream        = regexp.MustCompile(`(?i)\bstream(ing)?\b`)
	namesReasoning     = regexp.MustCompile(`(?i)reasoning[_ .]effort`)
	namesSchema        = regexp.MustCompile(`(?i)response[_ ]format|json[_ ]schema|structured output`)
)

// suggestQuirk names, in a fault, the change that would get this request
// accepted. Each is suggested once, so the attempts end.
func (c chat) suggestQuirk(fault *effect.ModelFault, err error, tried []string) {
	var rejection *transport.Rejection
	badRequest := fault.Status == http.StatusBadRequest || fault.Status == http.StatusUnprocessableEntity
	if !badRequest || fault.Retryable || fault.Overflow || !errors.As(err, &rejection) {
		return
	}
	says := func(words *regexp.Regexp) bool { return words.Match(rejection.Body) }
	otherName := "max_tokens"
	if c.MaxTokens > 0 { //nolint:staticcheck // other servers know only this name
		otherName = "max_completion_tokens"
	}
	for _, remedy := range []struct {
		applies       bool
		quirk, action string
	}{
		{says(namesTokenLimit) && says(unsupported) && !says(tooLarge), otherTokenLimit, "sending the limit as " + otherName},
		{len(c.Tools) > 0 && says(namesReasoning), noReasoning, "turning reasoning off to use tools"},
		{c.Temperature != nil && says(namesTemperature), noTemperature, "leaving temperature out"},
		{c.StreamOptions != nil && says(namesStreamOptions), noStreamOptions, "leaving stream_options out"},
		{c.Stream && says(namesStream) && says(unsupported), noStream, "asking without streaming"},
		{c.ResponseFormat != nil && says(namesSchema), schemaInPrompt, "putting the schema in the prompt"},
	} {
		if remedy.applies && !slices.Contains(tried, remedy.quirk) {
			fault.Quirk, fault.Message = remedy.quirk, remedy.action+" after "+fault.Message
			return
		}
	}
}
