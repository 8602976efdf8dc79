// Package toolfit offers tools in a form that a provider accepts, so that one odd schema does not fail every request.
//
// What a provider would refuse moves into descriptions, where the model still reads it.
// Nothing is lost by that, since the machine checks arguments against the tool's own schema.
package toolfit

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
)

// The quirks. Runs keep these names in their history.
const (
	plainTools  = "plain_tools"
	withoutTool = "without_tool:" // the tool's name follows
	mostTools   = "most_tools:"   // a number follows
)

// Rules are what a provider demands of tools, beyond what all do.
type Rules struct {
	Keys  *regexp.Regexp // matches the names that a property may have; nil allows any
	Plain bool           // only a few of OpenAPI's keywords are known
}

// The rules of each maker of models.
var (
	OpenAI    = Rules{}
	Anthropic = Rules{Keys: regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)}
	Gemini    = Rules{Keys: regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]{0,63}$`), Plain: true}
)

var (
	blamesSchema = regexp.MustCompile(`(?i)schema|function_?declarations|\bparameters\b|grammar`)
	blamesName   = regexp.MustCompile(`(?i)\b(?:function|tool) ['"` + "`" + `]([\w-]+)`)
	blamesIndex  = regexp.MustCompile(`(?i)function_?declarations\[(\d+)|\btools[.\[](\d+)`)
	blamesCount  = regexp.MustCompile(`(?i)\btools'?\W+(?:array too long.*?maximum length|maximum number of items is) (\d+)`)
)

// Complete answers req through a completion that is shown the fitted tools.
func Complete(ctx context.Context, req provider.Request, rules Rules,
	complete func(context.Context, provider.Request) (provider.Reply, *effect.ModelFault),
) (provider.Reply, *effect.ModelFault) {
	if slices.Contains(req.Quirks, plainTools) {
		rules = Gemini
	}
	tools, warnings := offered(req)
	toModel, fromModel := renaming{}, renaming{}
	for i, tool := range tools {
		fitted, renamed := Fit(tool.Schema, rules)
		tools[i].Schema = fitted
		if len(renamed) > 0 {
			toModel[tool.Name], fromModel[tool.Name] = renamed, inverse(renamed)
		}
	}
	req.Tools = tools
	if len(toModel) > 0 {
		req.Messages = slices.Clone(req.Messages)
		for i := range req.Messages {
			req.Messages[i].Calls = toModel.calls(req.Messages[i].Calls)
		}
	}
	reply, fault := complete(ctx, req)
	if fault != nil {
		suggestQuirk(fault, req, rules)
		return reply, fault
	}
	reply.Calls = fromModel.calls(reply.Calls)
	reply.Message.Calls = reply.Calls
	reply.Warnings = append(reply.Warnings, warnings...)
	return reply, nil
}

// offered gives a copy of the tools, without those that the provider has refused or has no room for.
func offered(req provider.Request) (tools []effect.ToolDef, warnings []string) {
	tools = slices.DeleteFunc(slices.Clone(req.Tools), func(tool effect.ToolDef) bool {
		return slices.Contains(req.Quirks, withoutTool+tool.Name)
	})
	for _, quirk := range req.Quirks {
		number, found := strings.CutPrefix(quirk, mostTools)
		most, _ := strconv.Atoi(number) // what is no number limits nothing
		if !found || most < 1 || len(tools) <= most {
			continue
		}
		last := len(tools) - 1 // It stays, since it is the one that ends a delegation.
		var names []string
		for _, tool := range tools[most-1 : last] {
			names = append(names, tool.Name)
		}
		warnings = append(warnings, fmt.Sprintf("the model takes %d tools, so these are left out (choose with `tools:`): %s", most, strings.Join(names, ", ")))
		tools = slices.Delete(tools, most-1, last)
	}
	return tools, warnings
}

// suggestQuirk answers a refusal of the tools: first with plainer schemas, and then by leaving out the tool that is blamed.
func suggestQuirk(fault *effect.ModelFault, req provider.Request, rules Rules) {
	badRequest := fault.Status == http.StatusBadRequest || fault.Status == http.StatusUnprocessableEntity
	if !badRequest || fault.Retryable || fault.Overflow || fault.Quirk != "" || len(req.Tools) == 0 {
		return
	}
	var quirk, action string
	name, most := blamed(fault.Message, req.Tools), blamesCount.FindStringSubmatch(fault.Message)
	switch {
	case most != nil:
		quirk, action = mostTools+most[1], "offering "+most[1]+" tools at most"
	case !rules.Plain && blamesSchema.MatchString(fault.Message):
		quirk, action = plainTools, "simplifying the tools' schemas"
	case name != "":
		quirk, action = withoutTool+name, "leaving the tool "+name+" out"
	}
	if quirk != "" && !slices.Contains(req.Quirks, quirk) {
		fault.Quirk, fault.Message = quirk, action+" after "+fault.Message
	}
}

// blamed gives the name of the tool whose definition an error points at, if there is one.
func blamed(message string, tools []effect.ToolDef) string {
	if match := blamesIndex.FindAllStringSubmatch(message, 2); match != nil {
		index := match[0][1] + match[0][2]
		if len(match) > 1 && match[1][1] != "" && match[0][1] == "" { // Gemini has all its functions in tools[0].
			index = match[1][1]
		}
		if i, err := strconv.Atoi(index); err == nil && i < len(tools) {
			return tools[i].Name
		}
	}
	if match := blamesName.FindStringSubmatch(message); match != nil && blamesSchema.MatchString(message) {
		for _, tool := range tools {
			if provider.SafeName(tool.Name) == match[1] {
				return tool.Name
			}
		}
	}
	return ""
}
