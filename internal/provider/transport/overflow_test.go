package transport

import (
	"fmt"
	"testing"
	"time"
)

func TestOverflow(t *testing.T) {
	const not = -1
	says := func(message string) string { return fmt.Sprintf(`{"error":{"message":%q}}`, message) }
	for name, c := range map[string]struct {
		status int
		body   string
		window int64
	}{
		"OpenAI":            {400, says("This model's maximum context length is 8192 tokens. However, your messages resulted in 8227 tokens."), 8192},
		"OpenAI in a 200":   {0, says("Your input exceeds the context window of this model."), 0},
		"only a code":       {400, `{"error":{"message":"No.","code":"context_length_exceeded"}}`, 0},
		"Groq":              {400, says("Please reduce the length of the messages or completion."), 0},
		"Together":          {422, says("Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8193. Given: 9000 `inputs` tokens"), 8193},
		"Together, newer":   {400, says("The input (9000 tokens) is longer than the model's context length (8192 tokens)."), 8192},
		"OpenRouter":        {400, says("This endpoint's maximum context length is 131,072 tokens. However, you requested about 140000 tokens"), 131072},
		"vLLM":              {400, says("'max_tokens' or 'max_completion_tokens' is too large: 2000. This model's maximum context length is 4096 tokens and your request has 2104 input tokens (2000 > 4096 - 2104)."), 4096},
		"vLLM's engine":     {400, says("The decoder prompt (length 5000) is longer than the maximum model length of 4096."), 4096},
		"llama.cpp":         {400, `{"error":{"message":"the request exceeds the available context size, try increasing it","n_prompt_tokens":5000,"n_ctx":4096}}`, 4096},
		"llama.cpp's 500":   {500, says("Context size has been exceeded."), 0},
		"Ollama":            {400, `{"error":"prompt too long; exceeded max context length by 1200 tokens"}`, 0},
		"Ollama's input":    {500, says("the input length exceeds the context length"), 0},
		"Anthropic":         {400, `{"error":{"message":"prompt is too long: 213462 tokens \u003e 200000 maximum"}}`, 200000},
		"Anthropic's sum":   {400, says("input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000, decrease input length"), 200000},
		"a limit on output": {400, says("max_tokens is too large: 99999. This model supports at most 16384 completion tokens"), not},
		"a rate limit":      {429, says("Rate limit reached on tokens per min. Reduce the length of the messages or try again in 2s."), not},
		"the model's words": {400, `{"error":{"code":"tool_use_failed","failed_generation":"the prompt is too long"}}`, not},
	} {
		fault := (&Rejection{Status: c.status, Body: []byte(c.body)}).fault(time.Now())
		if fault.Overflow != (c.window != not) || fault.Window != max(c.window, 0) || (fault.Overflow && (fault.Retryable || fault.MaybeBilled)) {
			t.Errorf("%s: got %+v, want the window %d", name, fault, c.window)
		}
	}
}
