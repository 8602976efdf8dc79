package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/sashabaranov/go-openai"
)

var (
	modelURL = os.Getenv("MODEL_URL")
	web      = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}
	model    = newModel()
	tools    = []openai.Tool{{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{
		Name: "page", Description: "Read a page.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`),
	}}}
)

func newModel() *openai.Client {
	config := openai.DefaultConfig(os.Getenv("OPENAI_API_KEY"))
	config.BaseURL = modelURL + "/v1"
	config.HTTPClient = web
	return openai.NewClientWithConfig(config)
}

// delegate is an agent's loop, in which each call of the model or of a tool is a step.
func delegate(ctx dbos.Context, prompt string) (string, error) {
	messages := []openai.ChatCompletionMessage{{Role: openai.ChatMessageRoleUser, Content: prompt}}
	for {
		said, err := dbos.RunAsStep(ctx, func(ctx context.Context) (openai.ChatCompletionMessage, error) { return ask(ctx, messages) })
		if err != nil || len(said.ToolCalls) == 0 {
			return said.Content, err
		}
		messages = append(messages, said)
		for _, call := range said.ToolCalls {
			text, err := dbos.RunAsStep(ctx, func(ctx context.Context) (string, error) { return page(ctx, call.Function.Arguments) })
			if err != nil {
				return "", err
			}
			messages = append(messages, openai.ChatCompletionMessage{Role: openai.ChatMessageRoleTool, ToolCallID: call.ID, Content: text})
		}
	}
}

func ask(ctx context.Context, messages []openai.ChatCompletionMessage) (openai.ChatCompletionMessage, error) {
	response, err := model.CreateChatCompletion(ctx, openai.ChatCompletionRequest{Model: "reader", Messages: messages, Tools: tools})
	if err != nil {
		return openai.ChatCompletionMessage{}, err
	}
	return response.Choices[0].Message, nil
}

func page(ctx context.Context, arguments string) (string, error) {
	var wanted struct{ Name string }
	if err := json.Unmarshal([]byte(arguments), &wanted); err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, modelURL+"/pages/"+wanted.Name, nil)
	if err != nil {
		return "", err
	}
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("page %s: %s", wanted.Name, response.Status)
	}
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

// bareSteps does steps that end at once, and returns how many it did.
func bareSteps(ctx dbos.Context, steps int) (string, error) {
	done := 0
	for range steps {
		if _, err := dbos.RunAsStep(ctx, func(context.Context) (string, error) { return "You said: x", nil }); err != nil {
			return "", err
		}
		done++
	}
	return strconv.Itoa(done), nil
}
