package transport

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

const (
	whatIsSent = `\b(prompts?|inputs?|request (size|length)|messages?|conversation|payload|context (length|window|size|limit)|tokens?)\b`
	overLimit  = `(too (long|large|big)|exceed|over the|(longer|larger|greater|more) than)`
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + strings.Join(patterns, "|"))
}

var (
	// overflows are words that can mean nothing else.
	overflows = anyOf(
		`context[_ ](length|window)[_ ]exceeded|exceed_context_size_error|request_too_large`,
		`maximum (context|prompt) length`,   // OpenAI, OpenRouter, vLLM, xAI
		`reduce the length of the messages`, // Groq
		`(prompt|input) (is )?too long`,     // Anthropic, Ollama, Bedrock
		`(exceed(s|ed)?|(longer|greater) than)( [\w']+){0,3} (context (length|window|size|limit)|model length)`,
		`context (size|window) (has been |is )?exceeded`,             // llama.cpp
		`max_new_tokens\W* must be <=|inputs\W* must have less than`, // Together
		`input token count.{0,20} exceeds the maximum`,               // Gemini
	)
	// saysTooLarge is an overflow in any other words, unless they are about one of the two below.
	saysTooLarge = anyOf(
		whatIsSent+`.{0,60}`+overLimit, overLimit+`.{0,60}`+whatIsSent,
		`(request|body|text|content)( \w+){0,2} too (long|large|big)`,
		`too many (\w+ )?tokens|context overflow|range of input length|tokens?_limit|prompt_too_long`,
		`(输入|上下文|[Pp]rompt).{0,20}(超过|超出|超长|过长)`,
	)
	aboutOtherLimit = anyOf(
		`rate.?limit|throttl|quota|credit|billing|budget|usage limit|\bper (min|hour|day)|\b(daily|monthly|concurren)|\b[TR]P[MD]\b`,
		`time.?out|timed out|deadline|retries|try again (in|later)|please wait|overload|capacity|expired`,
		`\btools?\b|tool_call|function|schema|temperature|image`,
	)
	aboutReply  = anyOf(`max_\w*tokens|maxOutputTokens|(output|completion) token`)
	aboutPrompt = anyOf(`\b(prompt|input|context|messages)\b`)

	// overTokenRate is one request that is larger than a whole minute's allowance, max_tokens included. No wait would help it.
	overTokenRate = regexp.MustCompile(`(?i)request too large for .*tokens per`)

	windowSize = regexp.MustCompile(`(?i)(?:` + strings.Join([]string{
		`(?:(?:context|prompt|model) (?:length|window|size)|n_ctx\W)(?: is only| is| of)?[ :(]*`,
		`(?:tokens|\+ \d+) > `,
		`must be <= |must have less than |tokens allowed \(`,
		`token limit(?: is| of)?[ :]+|\): limit |while limit is |token count of \d+ exceeds the limit of `,
		`too large for model with |input length should be \[1, `,
	}, "|") + `)(\d{1,3}(?:,\d{3})+|\d+)`)
)

// overflow tells whether the request was too large for the model, and the window's size if the error gives it.
func (r *Rejection) overflow(status int) (overflow bool, window int64) {
	text := r.Error() + "\n" + string(r.Body) // the first has JSON's escapes undone, the second has the codes
	if !r.isOverflow(status, text) {
		return false, 0
	}
	if match := windowSize.FindStringSubmatch(text); match != nil {
		if size, err := strconv.ParseInt(strings.ReplaceAll(match[1], ",", ""), 10, 32); err == nil {
			window = size
		}
	}
	return true, window
}

// isOverflow trusts no status alone but 413: local servers report an overflow as a 500, and gateways as anything.
func (r *Rejection) isOverflow(status int, text string) bool {
	words := r.Error()
	switch {
	case modelSlipped.Match(r.Body): // It quotes the model, which may have written anything.
		return false
	case status == http.StatusRequestEntityTooLarge || overTokenRate.MatchString(words):
		return true
	case status == http.StatusTooManyRequests:
		return overflows.MatchString(words) && !aboutOtherLimit.MatchString(words)
	case overflows.MatchString(text):
		return true
	case aboutOtherLimit.MatchString(words) || (aboutReply.MatchString(words) && !aboutPrompt.MatchString(words)):
		return false
	}
	return saysTooLarge.MatchString(words)
}
