package openai

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/transport"
)

// The quirks. Runs keep these names in their history.
const (
	otherTokenLimit      = "other_token_limit"
	noTemperature        = "no_temperature"
	noStreamOptions      = "no_stream_options"
	noStream             = "no_stream"
	noReasoning          = "no_reasoning"
	schemaInPrompt       = "schema_in_prompt"
	toolsInPrompt        = "tools_in_prompt"
	useResponses         = "use_responses"
	noEncryptedReasoning = "no_encrypted_reasoning"
	strictTurns          = "strict_turns"
	alwaysReasoning      = "always_reasoning"
	signedCalls          = "signed_calls"
	noCache              = "no_cache"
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
	namesSchema        = regexp.MustCompile(`(?i)response[_ ](format|schema)|json[_ ]schema|structured output|text\.format`)
	namesEncrypted     = regexp.MustCompile(`(?i)encrypted[_ ]content`)
	namesCache         = regexp.MustCompile(`cache_control`)

	wantsStrictTurns = regexp.MustCompile(`(?i)tool.call.ids?\b.{0,80}(must|should)|(unexpected|expected last) role|roles must alternate|successive user|message_order`)
	wantsReasoning   = regexp.MustCompile(`(?i)reasoning_content.{0,60}(passed back|missing|required)|missing.{0,20}reasoning_content`)
	wantsSignature   = regexp.MustCompile(`(?i)missing.{0,20}thought.?signature`)
	badThinking      = regexp.MustCompile(`(?i)signature.{0,20}thinking`)

	pointsToResponses = regexp.MustCompile(`(?i)v1/responses|responses (api|endpoint)|not a chat model`)
	wantsChat         = regexp.MustCompile(`(?i)\bmessages\b.{0,40}required|(missing|required).{0,40}\bmessages\b`)
	lacksTools        = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`(not|n't) support (tools|tool (use|call)|function call)`,          // Ollama
		`tool choice requires --enable-auto-tool-choice`,                   // vLLM
		`tools param requires --jinja|unsupported param(eter)?: .?tools\b`, // llama.cpp
		`no endpoints found that support tool use`,                         // OpenRouter
		`\b(tools|tool use|tool calling|function calling)\W{0,2} (is|are) not (supported|enabled)`,
	}, "|"))
)

// refusal is a failed attempt, as evidence of what the server wants.
type refusal struct {
	fault *effect.ModelFault
	err   error
}

// says tells whether the server's error has these words, and one of these statuses if it is not a bad request.
func (r refusal) says(words *regexp.Regexp, statuses ...int) bool {
	var rejection *transport.Rejection
	badRequest := !r.fault.Retryable && (r.fault.Status == http.StatusBadRequest || r.fault.Status == http.StatusUnprocessableEntity)
	return (badRequest || slices.Contains(statuses, r.fault.Status)) && errors.As(r.err, &rejection) && words.Match(rejection.Body)
}

type remedy struct {
	applies       bool
	quirk, action string
}

func (c chat) remedies(no refusal) []remedy {
	otherName := "max_tokens"
	if c.MaxTokens > 0 { //nolint:staticcheck // other servers know only this name
		otherName = "max_completion_tokens"
	}
	hasTools := len(c.Tools) > 0
	return []remedy{
		{(c.ReasoningEffort == "" || c.noEffort != "") && no.says(pointsToResponses, http.StatusNotFound), useResponses, "switching to the Responses API"},
		withoutEffort(c.noEffort, no),
		{no.says(namesTokenLimit) && no.says(unsupported) && !no.says(tooLarge), otherTokenLimit, "sending the limit as " + otherName},
		{hasTools && no.says(namesReasoning), noReasoning, "turning reasoning off to use tools"},
		// OpenRouter says so with a 404, and llama.cpp with a 500.
		{hasTools && no.says(lacksTools, http.StatusNotFound, http.StatusInternalServerError), toolsInPrompt, "describing the tools in the prompt"},
		{c.Temperature != nil && no.says(namesTemperature), noTemperature, "leaving temperature out"},
		{c.StreamOptions != nil && no.says(namesStreamOptions), noStreamOptions, "leaving stream_options out"},
		{c.Stream && no.says(namesStream) && no.says(unsupported), noStream, "asking without streaming"},
		{c.ResponseFormat != nil && no.says(namesSchema), schemaInPrompt, "putting the schema in the prompt"},
		// A local server's chat template fails with a 500.
		{no.says(wantsStrictTurns, http.StatusInternalServerError), strictTurns, "making the turns alternate and the calls' IDs short"},
		{no.says(wantsReasoning), alwaysReasoning, "sending reasoning_content with each of the model's messages"},
		{no.says(wantsSignature), signedCalls, "marking the calls that another model made"},
		{no.says(badThinking), provider.FreshThinking, "leaving the thinking so far out"},
		{no.says(namesCache), noCache, "turning prompt caching off"},
	}
}

func (r responsesRequest) remedies(no refusal, atOpenAI bool) []remedy {
	// A gateway may lack the endpoint, or hand its requests to chat completions.
	missing := slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, no.fault.Status) ||
		errors.Is(no.err, errNotChat) || no.says(namesReasoning) || no.says(wantsChat)
	return []remedy{
		withoutEffort(r.noEffort, no),
		{missing && !atOpenAI, noReasoning, "the Responses API is missing, so turning reasoning off to use tools"},
		{no.says(namesEncrypted), noEncryptedReasoning, "leaving earlier reasoning out"},
		{r.Temperature != nil && no.says(namesTemperature), noTemperature, "leaving temperature out"},
		{r.Stream && no.says(namesStream) && no.says(unsupported), noStream, "asking without streaming"},
		{r.Text != nil && no.says(namesSchema), schemaInPrompt, "putting the schema in the prompt"},
	}
}

// suggestQuirk names, in a fault, the change that would get the request
// accepted. Each is suggested once, so the attempts end.
func suggestQuirk(fault *effect.ModelFault, remedies []remedy, tried []string) {
	for _, r := range remedies {
		if r.applies && !fault.Overflow && !slices.Contains(tried, r.quirk) {
			fault.Quirk, fault.Message, fault.Retryable = r.quirk, r.action+" after "+fault.Message, false
			return
		}
	}
}
