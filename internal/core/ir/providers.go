package ir

import "slices"

// Protocol is an API that servers of models speak.
type Protocol string

// The protocols.
const (
	OpenAIProtocol    Protocol = "openai"
	AnthropicProtocol Protocol = "anthropic"
	OllamaProtocol    Protocol = "ollama" // Ollama's own API, which is used only for embeddings
	MockProtocol      Protocol = "mock"
)

// MockProvider is the name of the provider that answers from a script.
const MockProvider = "mock"

// Provider is what the compiler and the workers know of a name in Model.Provider.
type Provider struct {
	Name        string
	Protocol    Protocol // for chat
	KeyVariable string   // holds the key unless the model has an api_key; empty if none is needed
	BaseURL     string   // is used unless the model has a base_url
	ChatPath    string   // is added for chat to a base URL that does not end with it
	Free        bool     // its models cost nothing unless they have a pricing

	EmbeddingProtocol Protocol // empty if it makes no embeddings
	EmbeddingModel    string   // is used unless the program names another
}

// Providers has every provider, in the order in which messages list them.
var Providers = []Provider{
	{
		Name: "openai", Protocol: OpenAIProtocol, KeyVariable: "OPENAI_API_KEY", BaseURL: "https://api.openai.com/v1",
		EmbeddingProtocol: OpenAIProtocol, EmbeddingModel: "text-embedding-3-small",
	},
	{Name: "anthropic", Protocol: AnthropicProtocol, KeyVariable: "ANTHROPIC_API_KEY", BaseURL: "https://api.anthropic.com"},
	{
		Name: "ollama", Protocol: OpenAIProtocol, BaseURL: "http://localhost:11434", ChatPath: "/v1", Free: true,
		EmbeddingProtocol: OllamaProtocol, EmbeddingModel: "nomic-embed-text",
	},
	{Name: "groq", Protocol: OpenAIProtocol, KeyVariable: "GROQ_API_KEY", BaseURL: "https://api.groq.com/openai/v1"},
	{Name: "together", Protocol: OpenAIProtocol, KeyVariable: "TOGETHER_API_KEY", BaseURL: "https://api.together.xyz/v1"},
	{Name: "openrouter", Protocol: OpenAIProtocol, KeyVariable: "OPENROUTER_API_KEY", BaseURL: "https://openrouter.ai/api/v1"},
	{Name: "gemini", Protocol: OpenAIProtocol, KeyVariable: "GEMINI_API_KEY", BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai"},
	{Name: "azure", Protocol: OpenAIProtocol, KeyVariable: "AZURE_OPENAI_API_KEY"},
	{Name: MockProvider, Protocol: MockProtocol, Free: true},
}

// ProviderNamed gives a provider's entry, or the zero Provider for an unknown name.
func ProviderNamed(name string) Provider {
	i := slices.IndexFunc(Providers, func(p Provider) bool { return p.Name == name })
	if i < 0 {
		return Provider{}
	}
	return Providers[i]
}

// ProviderNames lists the names that a model block may give.
func ProviderNames() (names []string) {
	for _, p := range Providers {
		names = append(names, p.Name)
	}
	return names
}

// EmbeddingProviderNames lists the providers that make embeddings.
func EmbeddingProviderNames() []string {
	return slices.DeleteFunc(ProviderNames(), func(name string) bool { return ProviderNamed(name).EmbeddingProtocol == "" })
}

// ProviderKeyVariables lists the environment variables that hold the providers' keys.
func ProviderKeyVariables() (variables []string) {
	for _, p := range Providers {
		if p.KeyVariable != "" {
			variables = append(variables, p.KeyVariable)
		}
	}
	return variables
}
