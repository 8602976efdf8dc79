package ir

import (
	"encoding/json"

	"github.com/orchard/orchard/internal/core/value"
)

// Agent is an agent's configuration, with defaults filled in unless a field says otherwise.
// A field of type value.Value that stands for text holds a string, a secret, or null if unset.
type Agent struct {
	Name      string      `json:"name"`
	Dir       string      `json:"dir"`              // its file's folder, as Program.Files are written
	Models    []Model     `json:"models,omitempty"` // block by block: the model, then its fallbacks
	UsesModel bool        `json:"uses_model,omitempty"`
	Persona   Persona     `json:"persona,omitzero"`
	Memory    Memory      `json:"memory"`
	Knowledge []Knowledge `json:"knowledge,omitempty"`
	Policy    Policy      `json:"policy"`
	Packs     []PackUse   `json:"packs,omitempty"` // with memory among them when facts are on
	MCP       []MCPServer `json:"mcp,omitempty"`
	// Tools are its declared tools and skills, hidden ones too, in Program.Funcs. In a delegate's
	// `tools`, a name is a Func.ToolName, a pack tool, a pack, an MCP alias or an MCP tool.
	Tools    []int      `json:"tools,omitempty"`
	Borrowed []Borrowed `json:"borrowed,omitempty"`
	Handlers []Handler  `json:"handlers,omitempty"`
	// ReadsOutside is set when it uses http.*, an External pack tool other than the shell's
	// and memory's, MCP, or a knowledge URL.
	ReadsOutside bool `json:"reads_outside,omitempty"`
}

// Trigger is what starts a handler.
type Trigger string

// The triggers.
const (
	OnStart    Trigger = "start"
	OnMessage  Trigger = "message"
	OnSchedule Trigger = "schedule"
	OnFile     Trigger = "file"
)

// Handler is an `on` block.
type Handler struct {
	On       Trigger `json:"on"`
	Func     int     `json:"func"`
	EveryMS  int64   `json:"every_ms,omitempty"`
	Cron     string  `json:"cron,omitempty"`
	TimeZone string  `json:"tz,omitempty"`
	Folder   string  `json:"folder,omitempty"` // as written, from the agent's Dir
}

// Handler finds the agent's handler for a trigger, or nil.
func (a *Agent) Handler(on Trigger) *Handler {
	for i := range a.Handlers {
		if a.Handlers[i].On == on {
			return &a.Handlers[i]
		}
	}
	return nil
}

// Model is a provider's model.
type Model struct {
	Provider    string      `json:"provider"`
	Name        value.Value `json:"name"`
	Temperature *float64    `json:"temperature,omitempty"`
	MaxTokens   int         `json:"max_tokens"` // a fallback inherits this and the temperature
	APIKey      value.Value `json:"api_key,omitzero"`
	BaseURL     value.Value `json:"base_url,omitzero"`
	Pricing     *Pricing    `json:"pricing,omitempty"`
	// ContextWindow is the `context_window` key, in tokens; 0 if not given.
	ContextWindow int `json:"context_window,omitempty"`
	// Block is the name of the `model` block that it belongs to. Only the first block may have none.
	Block string `json:"block,omitempty"`
	// Effort is one of Efforts, or empty. A fallback inherits it.
	Effort Effort `json:"effort,omitempty"`
	// StatesDefault is set when the program itself gives a max_tokens of DefaultMaxTokens.
	StatesDefault bool `json:"states_default,omitempty"`
	// Script is the YAML text of a mock that is not echo.
	Script string `json:"script,omitempty"`
}

// Pricing is dollars for a million tokens, each a number or money.
type Pricing struct {
	Input  value.Value `json:"input_per_mtok"`
	Output value.Value `json:"output_per_mtok"`
}

// Persona shapes the system prompt.
type Persona struct {
	Tone         string   `json:"tone,omitempty"`
	Traits       []string `json:"traits,omitempty"`
	Language     string   `json:"language,omitempty"`
	Instructions string   `json:"instructions,omitempty"`
	SystemPrompt string   `json:"system_prompt,omitempty"`
}

// Memory is what an agent keeps between turns.
type Memory struct {
	Name         string `json:"name"` // the `store` key, or the agent's name
	Facts        bool   `json:"facts"`
	Conversation bool   `json:"conversation"`
	Window       int    `json:"window"`
	Semantic     bool   `json:"semantic,omitempty"`
	TopK         int    `json:"top_k"`
	// Embeddings has provider openai or ollama, and may have api_key and base_url; nil means keyword ranking.
	Embeddings *Model `json:"embeddings,omitempty"`
}

// Knowledge is one source: a text, a file with its text, or a URL.
type Knowledge struct {
	Text string `json:"text,omitempty"`
	File string `json:"file,omitempty"`
	URL  string `json:"url,omitempty"`
}

// Policy is an agent's limits and permissions.
type Policy struct {
	MaxSteps          int64       `json:"max_steps"`
	MaxRequests       int64       `json:"max_requests_per_run"`
	MaxToolCalls      int64       `json:"max_tool_calls"`
	MaxSpend          value.Value `json:"max_spend,omitzero"` // money, or null
	MaxDelegateDepth  int         `json:"max_delegate_depth"`
	MaxGenRetries     int         `json:"max_gen_retries"`
	AllowShell        string      `json:"allow_shell"` // never, ask or always, as written
	InjectionRisk     bool        `json:"i_understand_injection_risk,omitempty"`
	AllowUnsafeTools  bool        `json:"allow_unsafe_tools,omitempty"`
	AllowMCP          bool        `json:"allow_mcp,omitempty"`
	AllowedDomains    []string    `json:"allowed_domains,omitempty"`
	AllowLocalHTTP    bool        `json:"allow_local_http,omitempty"`
	ProviderWaitMS    *int64      `json:"provider_wait_ms,omitempty"` // nil: it depends on whether a person attends
	ApprovalTimeoutMS int64       `json:"approval_timeout_ms"`
	AskOnViolation    bool        `json:"ask_on_violation,omitempty"`
	// Where has the file:line of each cap that the program sets, by its key. Version 1 lacks it.
	Where map[string]string `json:"where,omitempty"`
}

// MCPServer is a `use mcp`. Its tools are called Alias_name.
type MCPServer struct {
	Alias   string      `json:"alias"`
	Target  value.Value `json:"target"`           // a command line or a URL
	Env     value.Value `json:"env,omitzero"`     // a map of text
	Headers value.Value `json:"headers,omitzero"` // a map of text
	Line    int         `json:"line"`
}

// PackUse is a `use` of a pack, with the pack as it was when the program was compiled.
type PackUse struct {
	Pack     Pack        `json:"pack"`
	Settings value.Value `json:"settings,omitzero"` // a map of the options given, or null
}

// Pack describes a set of tools that a binary has.
type Pack struct {
	Name string `json:"name"`
	// Options is the JSON Schema of an object whose properties are the options; nil if it takes none.
	Options json.RawMessage `json:"options,omitempty"`
	Tools   []Tool          `json:"tools"`
}

// Tool describes a tool that a worker runs.
type Tool struct {
	Kind        FuncKind        `json:"kind,omitempty"` // FuncSkill for one written in Go
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Params      []string        `json:"params,omitempty"` // in the order of positional arguments
	Schema      json.RawMessage `json:"args_schema"`      // of the object of arguments
	Writes      bool            `json:"writes,omitempty"` // so it never runs again beneath @unsafe
	NeverAgain  bool            `json:"never_again,omitempty"`
	External    bool            `json:"external,omitempty"` // its result is text from outside
	// Host names what it needs from one worker: files, shell, browser, or mcp:ALIAS.
	Host string `json:"host,omitempty"`
	// Remote is an MCP tool's name on its server.
	Remote string `json:"remote,omitempty"`
	// Result is for the checker's warnings alone, so a stored program lacks it.
	Result *Shape `json:"-"`
	Traits
}

// Traits are the ways in which the runtime treats a tool apart from others.
type Traits struct {
	// HTTP is set when the argument `method` tells whether a call writes, and whether it may be repeated.
	HTTP bool `json:"http,omitempty"`
	// Shell is set when it runs the argument `command`, which allow_shell governs.
	Shell bool `json:"shell,omitempty"`
	// Resident is set when its Host lives in a worker's memory, and not in the worker's folder.
	Resident bool `json:"resident,omitempty"`
	// Memory is set when it works on the session's facts. It is retried as the store is, and never given a secret.
	Memory bool `json:"memory,omitempty"`
}

// Borrowed is an imported skill, which a model is offered only where a delegate's `tools` names it.
type Borrowed struct {
	Name string `json:"name"`
	Func int    `json:"func"`
}
