package transport

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

var (
	overflows = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`context[_ ]length[_ ]exceeded|exceed_context_size_error`,
		`maximum (context|prompt) length`,   // OpenAI, OpenRouter, vLLM, xAI
		`reduce the length of the messages`, // Groq
		`(prompt|input) (is )?too long`,     // Anthropic, Ollama, Bedrock
		`(exceed(s|ed)?|(longer|greater) than)( [\w']+){0,3} (context (length|window|size|limit)|model length)`,
		`context (size|window) (has been |is )?exceeded`,             // llama.cpp
		`max_new_tokens\W* must be <=|inputs\W* must have less than`, // Together
		`input token count.{0,20} exceeds the maximum`,               // Gemini
	}, "|"))

	windowSize = regexp.MustCompile(`(?i)(?:` + strings.Join([]string{
		`(?:(?:context|prompt|model) (?:length|window|size)|n_ctx\W)(?: is only| is| of)?[ :(]*`,
		`(?:tokens|\+ \d+) > `,
		`must be <= |must have less than |tokens allowed \(`,
	}, "|") + `)(\d{1,3}(?:,\d{3})+|\d+)`)
)

// overflow tells whether the prompt was too long for the model, and the window's
// size if the error gives it. Some local servers report it as a 500.
func (r *Rejection) overflow(status int) (overflow bool, window int64) {
	if status == http.StatusTooManyRequests || modelSlipped.Match(r.Body) {
		return false, 0 // the second quotes the model, which may have written anything
	}
	text := r.Error() + "\n" + string(r.Body) // the first has JSON's escapes undone, the second has the codes
	if !overflows.MatchString(text) {
		return false, 0
	}
	if match := windowSize.FindStringSubmatch(text); match != nil {
		if size, err := strconv.ParseInt(strings.ReplaceAll(match[1], ",", ""), 10, 32); err == nil {
			window = size
		}
	}
	return true, window
}
