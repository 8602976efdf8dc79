package secret

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

func folder(t *testing.T, files map[string]string) Source {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Source{Workdir: dir, Dotenv: true}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v, want one with %q", err, part)
		}
	}
}

func clearKeys(t *testing.T) {
	for _, name := range ir.ProviderKeyVariables() {
		t.Setenv(name, "")
	}
}

func TestLookup(t *testing.T) {
	t.Setenv("T_BOTH", "process")
	from := folder(t, map[string]string{".env.local": "\uFEFFT_FIRST=ключ\r\n# note\r\nexport T_BOTH=file\r\nT_QUOTED=\"a b\""})
	env := Load(&ir.Program{}, from)
	for name, want := range map[string]string{"T_FIRST": "ключ", "T_BOTH": "process", "T_QUOTED": "a b"} {
		if got, err := env.Lookup(name); got != want || err != nil {
			t.Errorf("%s = %q, %v; want %q", name, got, err, want)
		}
	}
	if _, set := os.LookupEnv("T_FIRST"); set {
		t.Error("the process's environment was changed")
	}

	from.Dotenv = false
	_, err := Load(&ir.Program{}, from).Lookup("T_FIRST")
	wantError(t, err, "T_FIRST is not set")
	from.Allow = func(string) bool { return false }
	_, err = Load(&ir.Program{}, from).Lookup("T_BOTH")
	wantError(t, err, "--allow-env T_BOTH")
}

func TestUnreadableFiles(t *testing.T) {
	from := folder(t, map[string]string{
		"quote": "A=\"hunter2", "stray": "A=hunter2\nword", "wide": "\xff\xfeA\x00", "huge": strings.Repeat("#", maxDotenv+1),
	})
	if err := Preflight(&ir.Program{}, from); err != nil {
		t.Errorf("without the default file: %v", err)
	}
	for file, want := range map[string]string{"gone": "gone", "quote": "quote is not closed", "stray": "NAME=value", "wide": "UTF-16", "huge": "1 MiB"} {
		err := Preflight(&ir.Program{EnvFiles: []string{file}}, from)
		wantError(t, err, file, want)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes a secret: %v", err)
		}
	}
}

func TestKeys(t *testing.T) {
	clearKeys(t)
	preflight := func(from Source, models ...ir.Model) error {
		return Preflight(&ir.Program{Agents: []ir.Agent{{Name: "Idle", Models: []ir.Model{{Provider: "groq"}}}, {Name: "Desk", UsesModel: true, Models: models}}}, from)
	}
	openai := ir.Model{Provider: "openai"}
	wantError(t, preflight(Source{}, openai, ir.Model{Provider: "anthropic"}), "Desk", "OPENAI_API_KEY", "ANTHROPIC_API_KEY")
	wantError(t, preflight(Source{}, ir.Model{Provider: "openai", BaseURL: value.Str("http://127.0.0.1:1/v1")}), "accepts any value")
	wantError(t, preflight(Source{}, ir.Model{Provider: "openai", APIKey: value.Env("T_UNSET")}), "T_UNSET is not set")
	if err := preflight(Source{}, openai, ir.Model{Provider: "ollama"}); err != nil {
		t.Errorf("with a fallback that needs no key: %v", err)
	}

	t.Setenv("OPENAI_API_KEY", "sk-open\n")
	closed := Load(&ir.Program{}, Source{Allow: func(string) bool { return false }})
	if key, err := closed.APIKey(openai); key != "sk-open" || err != nil {
		t.Errorf("under a ceiling the key is %q, %v", key, err)
	}
	_, err := closed.APIKey(ir.Model{Provider: "openai", APIKey: value.Env("HOME")})
	wantError(t, err, "--allow-env HOME")
	_, err = closed.Lookup("OPENAI_API_KEY")
	wantError(t, err, "--allow-env")
}

func redactor(t *testing.T, revealed ...string) *Redactor {
	clearKeys(t)
	p := new(ir.Program)
	for name, text := range map[string]string{
		"T_ODD": `p@ss "é"/<w>`, "T_PIN": "123456", "T_LONGER": "1234567890", "T_SHORT": "héllo", "T_SELF": "T_SELF",
	} {
		t.Setenv(name, text)
		p.Env = append(p.Env, name)
	}
	t.Setenv("GROQ_API_KEY", "gsk-secret")
	return Load(p, Source{}).Redactor(revealed)
}

func TestRedactText(t *testing.T) {
	r := redactor(t)
	for text, want := range map[string]string{
		`a p@ss "é"/<w> b`:                      "a «T_ODD» b",
		"?k=p%40ss%20%22%C3%A9%22%2F%3Cw%3E&":   "?k=«T_ODD»&",
		`{"k":"p@ss \"é\"/\u003cw\u003e"}`:      `{"k":"«T_ODD»"}`,
		"1234567890 1234567 12345 123456123456": "«T_LONGER» «T_PIN»7 12345 «T_PIN»«T_PIN»",
		"héllo gsk-secret T_SELF 123456":        "héllo «GROQ_API_KEY» «T_SELF» «T_PIN»",
	} {
		if got := r.Text(text); got != want || r.Text(got) != want {
			t.Errorf("Text(%q) = %q, then %q; want %q", text, got, r.Text(got), want)
		}
		for split := range len(text) {
			s := r.Stream()
			if got := s.Next(text[:split]) + s.Next(text[split:]) + s.Rest(); got != want {
				t.Errorf("%q split at %d streams as %q", text, split, got)
			}
		}
	}
	if got := redactor(t, "T_PIN").Text("123456 gsk-secret"); got != "123456 «GROQ_API_KEY»" {
		t.Errorf("after a reveal: %q", got)
	}
}

func TestRedactJSON(t *testing.T) {
	got := redactor(t).JSON([]byte(`{"z": [123456, 1.50e+3, true], "gsk-secret": "\u0067sk-secret\\", "a": "\u00e9\""}`))
	if want := `{"z": ["«T_PIN»", 1.50e+3, true], "«GROQ_API_KEY»": "«GROQ_API_KEY»\\", "a": "\u00e9\""}`; string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestKeyGoesOnlyWhereTheWorkerVouches(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-open")
	t.Setenv("T_GATEWAY", "https://gateway.example/v1")
	env := Load(&ir.Program{}, Source{Allow: func(name string) bool { return name == "T_GATEWAY" }})
	for _, base := range []value.Value{value.Str("https://api.openai.com/v1"), value.Str("http://127.0.0.1:9/v1"), value.Env("T_GATEWAY")} {
		if key, err := env.APIKey(ir.Model{Provider: "openai", BaseURL: base}); key != "sk-open" {
			t.Errorf("%s: %v", base, err)
		}
	}
	for _, base := range []string{"https://elsewhere.example/v1", "https://api.openai.com@elsewhere.example", "https://api.groq.com/openai/v1"} {
		for _, key := range []value.Value{value.Null, value.Env("OPENAI_API_KEY")} {
			_, err := env.APIKey(ir.Model{Provider: "openai", BaseURL: value.Str(base), APIKey: key})
			wantError(t, err, "--allow-env OPENAI_API_KEY")
		}
		if key, err := env.APIKey(ir.Model{Provider: "openai", BaseURL: value.Str(base), APIKey: value.Str("its-own")}); key != "its-own" {
			t.Errorf("with a key of its own: %v", err)
		}
	}
}

func TestRedactEchoes(t *testing.T) {
	r := redactor(t)
	for _, echo := range []string{
		`p@ss \"\u00e9\"\/<w>`, "p%40ss+%22%c3%a9%22%2f%3cw%3e", "p@ss &#34;é&#34;/&lt;w&gt;", `p@ss "Ã©"/<w>`, "cEBzcyAiw6kiLzx3Pg==",
	} {
		if got := r.Text(echo); got != "«T_ODD»" {
			t.Errorf("Text(%q) = %q", echo, got)
		}
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		if got := r.Text(base64.StdEncoding.EncodeToString([]byte(user + "gsk-secret!"))); !strings.Contains(got, "«GROQ_API_KEY»") {
			t.Errorf("after %q in base64: %q", user, got)
		}
	}
}

func TestASecretIsKnownWithItsSpacesCollapsed(t *testing.T) {
	if !slices.Contains(spellings("BEGIN KEY\nabc  def\nEND\n"), "BEGIN KEY abc def END") {
		t.Error("a page's text would show it")
	}
}
