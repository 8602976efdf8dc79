//go:build unix

package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/proxy"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/testkit/filetest"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// sightedModels bills as OpenAI does, in units of policy.Money. Its cheap model misreads a PDF that says "smudged".
func sightedModels(t *testing.T, bill *atomic.Int64) *modeltest.Server {
	return modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		total, input, output := "$12", 250*cent, 1000*cent
		if r.Model == "gpt-4o-mini" {
			input, output = 15*cent, 60*cent
			if bytes.Contains(r.Last().Files[0].Data, []byte("smudged")) {
				total = "$17"
			}
		}
		used := policy.Tokens{Input: r.VisionTokens(), Output: 30}
		bill.Add((int64(input)*used.Input + int64(output)*used.Output) / 1_000_000)
		return modeltest.Reply{Text: fmt.Sprintf(`{"number": "1", "net": "$10", "tax": "$2", "total": %q}`, total), Usage: used}
	})
}

// payloadsOf gives all the data in a run's history.
func payloadsOf(t *testing.T, chain []*historypb.History) (all []byte) {
	for _, h := range chain {
		must(t, proxy.VisitPayloads(t.Context(), h, proxy.VisitPayloadsOptions{
			Visitor: func(_ *proxy.VisitPayloadsContext, payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
				for _, p := range payloads {
					all = append(all, p.Data...)
				}
				return payloads, nil
			},
		}))
	}
	return all
}

// One test has all of the example, since each data folder compiles PDFium once.
func TestExampleBookkeeperReadsInvoices(t *testing.T) {
	p := examplesProject(t)
	_, server := p.workerAndClient()
	p.orch("check", "--strict", "bookkeeper.orch").wantCode(0)
	p.orch("run", "bookkeeper.orch", "-t", "invoices").wantReply("3 invoices come to $246.00.")

	var bill atomic.Int64
	models := sightedModels(t, &bill)
	served := func(name string) string {
		return fmt.Sprintf(`openai, name: %q, base_url: %q, api_key: "test-key", max_tokens: 200`, name, models.URL)
	}
	source := strings.NewReplacer(`mock, name: "bookkeeper-strong.yaml"`, served("gpt-4o"), `mock, name: "bookkeeper-cheap.yaml"`, served("gpt-4o-mini")).
		Replace(p.read("bookkeeper.orch"))
	p.write(files{"main.orch": source, "capped.orch": strings.Replace(source, "max_spend: $5", "max_spend: $0.05", 1)})
	for i := range 150 {
		text := fmt.Sprint("private words ", i)
		if i%15 == 14 {
			text += " smudged"
		}
		picture := filetest.PNG(520+i, 900-3*i, text)
		p.write(files{fmt.Sprintf("many/%03d.png", i): string(picture), fmt.Sprintf("many/%03d.pdf", i): string(filetest.PDF(text))})
		if i < 20 {
			p.write(files{fmt.Sprintf("few/%03d.png", i): string(picture), fmt.Sprintf("few/%03d.pdf", i): string(filetest.PDF(text))})
		}
	}

	got := decode[report](p.orch("run", "main.orch", "-t", "many", "--id", "many", "--json").wantCode(0))
	if !strings.Contains(string(got.Result), "300 invoices come to $3600") || len(models.Requests()) != 310 || got.Usage.Spend != policy.Money(bill.Load()) {
		t.Errorf("%d requests, billed at %s, gave %+v", len(models.Requests()), policy.Money(bill.Load()), got)
	}
	history := payloadsOf(t, exportChain(t, server, "many"))
	if !bytes.Contains(history, []byte("149.png")) {
		t.Error("history lacks the references")
	}
	for _, content := range []string{"private words", "%PDF-1.4\n", "\x89PNG\r\n"} {
		for _, form := range []string{strings.Trim(strings.TrimPrefix(content, "\x89"), "\r\n"), base64.StdEncoding.EncodeToString([]byte(content)[:6])} {
			if len(form) > 3 && bytes.Contains(history, []byte(form)) {
				t.Errorf("history holds %q", form)
			}
		}
	}

	bill.Store(0)
	stopped := p.orch("run", "capped.orch", "-t", "few", "--json")
	if spent := policy.Money(bill.Load()); spent > 5*cent || spent < 4*cent || !strings.Contains(decode[report](stopped).Error, "max_spend") {
		t.Errorf("under a cap of $0.05 the bill is %s: %s", spent, stopped)
	}

	wantSent := func(path string) {
		t.Helper()
		data, err := os.ReadFile(p.path(path))
		must(t, err)
		if requests := models.Requests(); !bytes.Equal(requests[len(requests)-1].Last().Files[0].Data, data) {
			t.Errorf("the model was not sent %s", path)
		}
	}
	p.orch("run", "main.orch", "--skill", "read", "--file", "invoices/courier.png").wantCode(0)
	wantSent("invoices/courier.png")
	p.orch("deploy", "main.orch").wantCode(0)
	p.orch("start", "Bookkeeper", "--skill", "read", "--file", "document=invoices/timber.pdf", "--wait").wantCode(0)
	wantSent("invoices/timber.pdf")
	p.orch("run", "main.orch", "--skill", "read", "--file", "main.orch").wantError(2, "main.orch", "not a PDF")
}
