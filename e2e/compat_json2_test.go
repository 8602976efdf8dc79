//go:build unix

package e2e

import (
	"strings"
	"testing"
)

const teller = `agent Teller {
    model { provider: mock, name: "echo", pricing { input_per_mtok: 1, output_per_mtok: 2 } }
    policy { max_spend: $1.00 }
    use workspace

    @unsafe
    tool refund(amount: money) -> str { "paid {amount}" }

    skill talk() -> str {
        let order = ask as int "Which order?"
        refund($50)
        let word = receive "word"
        return ask "Is order {order} an {word}?"
    }
    on message(text: str) -> str {
        write_file("note.txt", text)
        let marks = [gen text]
        return marks[1]
    }
}
`

func TestJSONOfRelease2sCommandsIsCompatible(t *testing.T) {
	t.Parallel()
	forEachReleaseSince2(t, func(t *testing.T, r *pastRelease) {
		content := files{"main.orch": teller, "mended.orch": strings.Replace(teller, "marks[1]", "marks[0]", 1)}
		tourRelease2sJSON(newProject(t, content)).wantAll(t, tourRelease2sJSON(newProject(t, content).using(r.binary(t))))
	})
}

// tourRelease2sJSON is tourJSON for the commands and flags that release 2 brought.
func tourRelease2sJSON(p *project) jsonShapes {
	shapes := jsonShapes{}
	show := shapes.shower(p)
	worker := p.start("worker")
	worker.says("worker started")
	show(0, "deploy main.orch")
	show(0, "budget set --tenant acme --max 5 --per month")
	show(1, "start Teller -t hi --id mended --tenant acme --wait")
	show(0, "retry @acme:mended --to mended.orch --dry-run")
	show(0, "retry @acme:mended --to mended.orch")
	show(0, "files @acme:mended")
	show(0, "spend --by tenant,agent,model,day")
	show(0, "budget list")
	p.createToken("site", "run", "acme")
	show(0, "token list")

	p.orch("start", "Teller", "--skill", "talk", "--id", "talk").wantCode(0)
	question := awaitRequest(p, worker, "Which order?")
	show(0, "approvals talk")
	show(0, "send talk word oak --id once --by support")
	show(0, "upgrade talk --to mended.orch --dry-run")
	show(0, "answer talk "+question.ID+" 17 --by support")
	var refund []openRequest
	worker.until("the refund's request", func() bool {
		refund = p.openRequests("talk")
		return len(refund) == 1 && refund[0].Kind == "unsafe"
	})
	show(0, "approvals")
	show(0, "approve talk "+refund[0].ID+" --set amount=$20 --by manager")
	awaitRequest(p, worker, "Is order 17 an oak?")
	show(0, "stop talk --by support")
	p.orch("resume", "talk")
	show(0, "status talk")
	show(0, "trace talk")
	show(0, "erase --tenant acme --dry-run")
	return shapes
}
