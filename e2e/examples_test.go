//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/packs"
)

func examplesProject(t *testing.T) *project {
	t.Parallel()
	p := newProject(t, nil)
	must(t, os.CopyFS(p.dir, os.DirFS("../examples")))
	return p
}

func TestSmokeExamplesAreFormattedAndTested(t *testing.T) {
	p := examplesProject(t)
	sources, err := filepath.Glob(p.path("*.orch"))
	must(t, err)
	p.orch(append([]string{"fmt", "--check"}, sources...)...).wantCode(0).wantStdout("")
	p.orch("test").wantCode(0)
	p.orch("run", "hello.orch", "-t", "What is 6 times 7?").wantCode(0).wantStdout("6 times 7 is 42. (visit 1)\n")
}

func TestExampleTourSurvivesAKill(t *testing.T) {
	p := examplesProject(t)
	tour := p.start("run", "tour.orch", "-t", "a weekend by the sea")
	tour.says("pricing 2 days")
	tour.kill()
	p.orch("resume").wantCode(0).wantStdout("Two slow days at Saltmarsh Bay, for 170.\n")
}

func TestSmokeExampleDeskRefundsAndIsRecorded(t *testing.T) {
	p := examplesProject(t)
	desk := p.start("run", "desk.orch", "-t", "My order came broken.", "--id", "mail")
	desk.says("the order's number")
	p.orch("answer", "mail", p.openRequests()[0].ID, "17").wantCode(0)
	desk.says("orch approve")
	p.orch("approve", "mail", p.openRequests()[0].ID, "--set", "amount=$20").wantCode(0)
	desk.says("payment")
	p.orch("steer", "mail", "Say sorry, too.").wantCode(0)
	p.orch("send", "mail", "payment", `{"reference": "pay-1", "amount": 20.00}`).wantCode(0)
	if desk.wait().wantCode(0).wantStdout("I have dealt with order 17.\n"); p.read("refunds.log") != "order 17: $20\n" {
		t.Errorf("the refunds are %q", p.read("refunds.log"))
	}

	p.write(files{"desk.test.yaml": ""})
	p.orch("test", "desk.orch", "--record", "mail").wantCode(0)
	for _, want := range []string{"{answer: 17}", "set: {amount: ", "steer: Say sorry, too.", "amount: 20.00", "during: receive 1"} {
		if !strings.Contains(p.read("desk.test.yaml"), want) {
			t.Errorf("the case lacks %q:\n%s", want, p.read("desk.test.yaml"))
		}
	}
}

func TestSmokeExampleInvoiceIsMendedAndPaidOnce(t *testing.T) {
	p := examplesProject(t)
	p.orch("run", "invoice.orch", "-t", "3 oak planks", "--id", "bill").wantError(1, "orch retry bill")
	p.write(files{"mended.orch": strings.ReplaceAll(p.read("invoice.orch"), "notes[2]", "notes[1]")})
	if plan := p.orch("retry", "bill", "--to", "mended.orch", "--dry-run").wantCode(0); !strings.Contains(plan.stdout, "keeps 3 of 3 steps") {
		t.Errorf("the plan is %s", plan)
	}
	p.orch("retry", "bill", "--to", "mended.orch").wantReply("Paid. Thank you for the planks.")
	if log := p.read("payments.log"); log != "3 oak planks\n" {
		t.Errorf("the payments are %q", log)
	}
}

func TestExampleResearchKeepsItsCap(t *testing.T) {
	p := examplesProject(t)
	p.start("run", "research.orch", "--skill", "survey").outlast().wantCode(0).wantStdout("Read 500 of 500 pages.\n")
	got := decode[report](p.orch("run", "research.orch", "--skill", "survey", "pages=40", "cap=$0.01", "--json").wantCode(0))
	if got.Usage.Spend > policy.Dollar/100 || got.Usage.Steps < 20 || got.StoppedBy != "max_spend" {
		t.Errorf("got %+v", got)
	}
}

func TestExampleDigestRunsOnItsSchedule(t *testing.T) {
	p := examplesProject(t)
	p.write(files{"digest.orch": strings.Replace(p.read("digest.orch"), "every: 1h", "every: 2s", 1)})
	p.start("serve", "digest.orch").says("digest number 2")
}

var fencedCode = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")

// TestSmokeDocsSnippetsCompile takes each as a file, or as an agent's members.
func TestSmokeDocsSnippetsCompile(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	must(t, err)
	catalog, checked := append(packs.Catalog(), ir.Pack{Name: "library"}), 0
	for _, page := range append(pages, "../README.md") {
		if name := filepath.Base(page); name == "language.md" || name == "library.md" || name == "tutorial.md" {
			continue // internal/testkit/manual runs their examples
		}
		text, err := os.ReadFile(page)
		must(t, err)
		for _, block := range fencedCode.FindAllStringSubmatch(string(text), -1) {
			snippet := block[2]
			if block[1] != "orchard" {
				if regexp.MustCompile(`(?m)^(agent \w+ \{|use \w+)`).MatchString(snippet) {
					t.Errorf("%s: this is Orchard, but is not marked so:\n%s", page, snippet)
				}
				continue
			}
			switch checked++; {
			case regexp.MustCompile(`(?m)^agent `).MatchString(snippet):
			case regexp.MustCompile(`(?m)^model `).MatchString(snippet):
				snippet = "agent A {\n" + snippet + "}"
			default:
				snippet = mockAgent(snippet, "text")
			}
			_, problems := compiler.Compile("snippet.orch", compiler.Options{Packs: catalog, CheckOnly: true, ReadFile: func(path string) ([]byte, error) {
				if path != "snippet.orch" {
					return nil, os.ErrNotExist
				}
				return []byte(snippet), nil
			}})
			// A snippet may name a file that is not there, or bind a name only to show how.
			problems = slices.DeleteFunc(problems, func(d compiler.Diagnostic) bool {
				return d.Severity == compiler.SeverityWarning && (strings.HasPrefix(d.Message, "cannot read") || strings.HasPrefix(d.Message, "unused binding"))
			})
			if len(problems) > 0 {
				t.Errorf("%s: %+v\n%s", page, problems, snippet)
			}
		}
	}
	if checked < 5 {
		t.Errorf("only %d snippets were found", checked)
	}
}
