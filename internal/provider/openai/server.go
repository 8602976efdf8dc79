package openai

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/provider/toolfit"
)

const (
	azure      = "azure"
	gemini     = "gemini"
	openRouter = "openrouter"
)

var (
	claudeModel  = regexp.MustCompile(`(?i)claude`)
	geminiModel  = regexp.MustCompile(`(?i)gemini`)
	mistralModel = regexp.MustCompile(`(?i)[sx]tral`) // such as Mixtral, Codestral and Devstral
	datedVersion = regexp.MustCompile(`^\d{4}-`)
)

// at tells whether the model's address is on one of these hosts.
func (m *model) at(hosts ...string) bool { return slices.Contains(hosts, m.endpoint.URL.Hostname()) }

func (m *model) atGemini() bool {
	return m.config.Provider == gemini || m.at("generativelanguage.googleapis.com")
}

func (m *model) atOpenRouter() bool { return m.config.Provider == openRouter || m.at("openrouter.ai") }

func (m *model) isClaude() bool { return claudeModel.MatchString(m.config.Name) }

// toolRules go by the model's name too, since a gateway passes tools on as they are.
func (m *model) toolRules() toolfit.Rules {
	switch {
	case m.atGemini() || geminiModel.MatchString(m.config.Name):
		return toolfit.Gemini
	case m.isClaude():
		return toolfit.Anthropic
	}
	return toolfit.OpenAI
}

// knownQuirks are those that this server or model would otherwise have to teach each run by a refusal.
func (m *model) knownQuirks() (quirks []string) {
	if m.atGemini() {
		quirks = append(quirks, signedCalls)
	}
	if m.at("api.mistral.ai") || mistralModel.MatchString(m.config.Name) {
		quirks = append(quirks, strictTurns)
	}
	if m.at("api.deepseek.com", "api.moonshot.ai", "api.moonshot.cn") {
		quirks = append(quirks, alwaysReasoning)
	}
	return quirks
}

// azurePath completes the address of an Azure resource. The v1 API takes the deployment as the
// model's name, and the older one, which is chosen by a dated api-version, takes it in the path.
func azurePath(base *url.URL, deployment string) string {
	if strings.HasSuffix(base.Path, "/v1") || strings.Contains(base.Path, "/deployments/") {
		return base.Path
	}
	root := strings.TrimSuffix(base.Path, "/openai") + "/openai"
	if datedVersion.MatchString(base.Query().Get("api-version")) {
		return root + "/deployments/" + deployment
	}
	return root + "/v1"
}
