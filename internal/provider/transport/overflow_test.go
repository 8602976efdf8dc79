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
		"OpenAI":             {400, says("This model's maximum context length is 8192 tokens. However, your messages resulted in 8227 tokens."), 8192},
		"OpenAI in a 200":    {0, says("Your input exceeds the context window of this model."), 0},
		"only a code":        {400, `{"error":{"message":"No.","code":"context_length_exceeded"}}`, 0},
		"Groq":               {400, says("Please reduce the length of the messages or completion."), 0},
		"Together":           {422, says("Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8193. Given: 9000 `inputs` tokens"), 8193},
		"Together, newer":    {400, says("The input (9000 tokens) is longer than the model's context length (8192 tokens)."), 8192},
		"OpenRouter":         {400, says("This endpoint's maximum context length is 131,072 tokens. However, you requested about 140000 tokens"), 131072},
		"vLLM":               {400, says("'max_tokens' or 'max_completion_tokens' is too large: 2000. This model's maximum context length is 4096 tokens and your request has 2104 input tokens (2000 > 4096 - 2104)."), 4096},
		"vLLM's engine":      {400, says("The decoder prompt (length 5000) is longer than the maximum model length of 4096."), 4096},
		"llama.cpp":          {400, `{"error":{"message":"the request exceeds the available context size, try increasing it","n_prompt_tokens":5000,"n_ctx":4096}}`, 4096},
		"llama.cpp's 500":    {500, says("Context size has been exceeded."), 0},
		"Ollama":             {400, `{"error":"prompt too long; exceeded max context length by 1200 tokens"}`, 0},
		"Ollama's input":     {500, says("the input length exceeds the context length"), 0},
		"Anthropic":          {400, `{"error":{"message":"prompt is too long: 213462 tokens \u003e 200000 maximum"}}`, 200000},
		"Anthropic's sum":    {400, says("input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000, decrease input length"), 200000},
		"Kimi":               {400, says("Your request exceeded model token limit: 262144 (requested: 291351)"), 262144},
		"MiniMax":            {400, says("invalid params, context window exceeds limit (2013)"), 0},
		"Mistral":            {400, says("Prompt contains 40000 tokens, too large for model with 32768 maximum context length"), 32768},
		"Copilot":            {400, says("prompt token count of 9000 exceeds the limit of 8000"), 8000},
		"DashScope":          {400, says("Range of input length should be [1, 30720]"), 30720},
		"Cohere":             {400, says("too many tokens: total number of tokens in the prompt cannot exceed 4081"), 0},
		"other words":        {422, says("Prompt exceeds max length"), 0},
		"in Chinese":         {400, says("输入内容超过模型最大长度"), 0},
		"one message":        {400, says("Invalid 'messages[1].content': string too long."), 0},
		"a proxy's page":     {413, "<h1>Content refused</h1>", 0},
		"a gateway's 502":    {502, says("upstream: request body too large"), 0},
		"a gateway's 429":    {429, says("prompt is too long"), 0},
		"Groq's minute":      {413, says("Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 12089, please reduce your message size and try again."), 6000},
		"OpenAI's minute":    {429, says("Request too large for gpt-4o in organization o on tokens per min (TPM): Limit 30000, Requested 40000."), 30000},
		"a deadline":         {500, says("request failed: context deadline exceeded"), not},
		"a busy server":      {503, says("The number of requests has exceeded the limit"), not},
		"throttling":         {400, says("Too many tokens, please wait before trying again."), not},
		"a quota":            {403, says("Monthly token limit exceeded"), not},
		"a long description": {400, says("Invalid 'tools[0].function.description': string too long."), not},
		"output, reworded":   {400, says("max_tokens exceeds the output token limit of 8192"), not},
		"a limit on output":  {400, says("max_tokens is too large: 99999. This model supports at most 16384 completion tokens"), not},
		"a rate limit":       {429, says("Rate limit reached on tokens per min. Reduce the length of the messages or try again in 2s."), not},
		"the model's words":  {400, `{"error":{"code":"tool_use_failed","failed_generation":"the prompt is too long"}}`, not},
	} {
		fault := (&Rejection{Status: c.status, Body: []byte(c.body)}).fault(time.Now())
		if fault.Overflow != (c.window != not) || fault.Window != max(c.window, 0) || (fault.Overflow && (fault.Retryable || fault.MaybeBilled)) {
			t.Errorf("%s: got %+v, want the window %d", name, fault, c.window)
		}
	}
}
