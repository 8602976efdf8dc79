//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

const shopAgent = `type Topic { name: str }

agent Shop {
    model { provider: openai, name: "gpt-4o", base_url: %q, api_key: env.SHOP_KEY }
    state said: int = 0

    @description("Look an order up.")
    tool look_up(order: int) -> map<str, int> { return { "order": order, "total": 40 } }

    @description("Refund an order.")
    @unsafe
    tool refund(order: int) -> str { return "refunded {order}" }

    on message(text: str) -> str {
        said += 1
        if text == "refund" {
            return delegate "refund" with { tools: [look_up, refund] }
        }
        if text == "ask" {
            let order = ask as int "Which order?"
            let why = ask "Why?"
            return "Order {order}: {why}"
        }
        if text == "together" {
            let all = parallel { first: refund(1), second: refund(2), why: ask "Why?" }
            return "{all.first}, {all.second}: {all.why}"
        }
        if text == "typed" {
            let topic = gen as Topic "typed"
            emit "sorted"
            return "It is about {topic.name}."
        }
        let written = gen text
        if written == "a draft" {
            return "You have said {said} things."
        }
        return written
    }
}
`

// shopModel answers by the last message. A request for /go/NAME lets the reply to NAME go on.
type shopModel struct {
	t        *testing.T
	slow     chan struct{}
	accepts  atomic.Bool
	attempts atomic.Int32
}

func (m *shopModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/go/slow":
		close(m.slow)
	case "/go/refused":
		m.accepts.Store(true)
	default:
		m.complete(w, r)
	}
}

func (m *shopModel) complete(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Messages []struct{ Role, Content string }
	}
	if json.Unmarshal(body, &request) != nil || strings.Contains(string(body), "forged") {
		m.t.Errorf("the model was sent %s", body)
		return
	}
	last := request.Messages[len(request.Messages)-1]
	is := func(word string) bool { return last.Role == "user" && strings.Contains(last.Content, word) }
	if is("refused") && !m.accepts.Load() {
		http.Error(w, `{"error": {"message": "not now"}}`, http.StatusUnauthorized)
		return
	}

	w.Header().Set("Content-Type", "text/event-stream")
	send := func(format string, args ...any) {
		_, _ = fmt.Fprintf(w, `data: {"choices":[{`+format+"}]}\n\n", args...)
		_ = http.NewResponseController(w).Flush()
	}
	write := func(text string) { send(`"delta":{"content":%q}`, text) }
	call := func(tool string) {
		send(`"delta":{"tool_calls":[{"index":0,"id":"c%d","function":{"name":%q,"arguments":"{\"order\":17}"}}]}`, len(request.Messages), tool)
	}
	switch {
	case last.Role == "tool" && strings.Contains(last.Content, "total"):
		call("refund")
	case last.Role == "tool":
		write("It is settled.")
	case is("typed"):
		write(`{"name": "refunds"}`)
	case is("refund"):
		write("Let me look.")
		call("look_up")
	case is("refused"):
		write("Now it works.")
	case is("slow"):
		write("The first half")
		select {
		case <-m.slow:
		case <-r.Context().Done():
		}
		write(" and the rest.")
	case is("doomed") && m.attempts.Add(1) == 1:
		write("A false start")
		<-r.Context().Done()
	case is("doomed"):
		write("The second try.")
	default:
		write("a draft")
	}
	send(`"delta":{},"finish_reason":"stop"`)
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}

// TestChatClient runs the scenarios of testdata/node/chat.js, in which the AI SDK's own client talks to two API processes.
func TestChatClient(t *testing.T) {
	t.Parallel()
	needNode(t)
	model := httptest.NewServer(&shopModel{t: t, slow: make(chan struct{})})
	t.Cleanup(model.Close)
	p := newProject(t, files{"main.orch": fmt.Sprintf(shopAgent, model.URL)}).with("SHOP_KEY=sk-shop-0123456789")
	p.orch("deploy", "main.orch").wantCode(0)
	worker := p.start("worker", "--allow-env", "SHOP_KEY")
	server := p.startAPI()
	clients := p.with(
		"API="+server.url, "OTHER_API="+p.startAPI().url, "MODEL="+model.URL,
		"APPROVE_TOKEN="+p.createToken("manager", "approve", "acme"),
		"RUN_TOKEN="+p.createToken("page", "run", "acme"),
		"STRANGERS_TOKEN="+p.createToken("stranger", "approve", "other"),
	)

	scenarios := []string{"replies", "approval", "elsewhere", "questions", "typedAnswers", "together", "rejoining", "errors", "hook"}
	clients.node("chat.js", scenarios...).wait().wantCode(0)

	client := clients.node("chat.js", "kills")
	client.says("midway")
	server.kill()
	worker.kill()
	p.start("worker", "--allow-env", "SHOP_KEY")
	client.wait().wantCode(0)
}
