package machine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
)

const maxApprovalLength = 256 << 10

// approval makes a request, which gets its ID when it is issued.
func (m *Machine) approval(t *task, kind, summary string) effect.Effect {
	request := &effect.Approval{Kind: kind, Summary: summary, Until: m.after(m.policy(t).ApprovalTimeoutMS)}
	if kind == "repeat" && m.Version.Has(rules.Inbox) {
		request.Warning = "This call may have run before. If you approve it, it may take effect twice."
	}
	return effect.Effect{Name: "approval", Summary: "approval: " + summary, Approval: request}
}

// approved asks a person and parks t; called again when t resumes, it gives the answer.
func (m *Machine) approved(t *task, kind, summary string) (bool, error) {
	answer, err := m.approvalOf(t, m.approval(t, kind, summary))
	return answer != nil, err
}

// approvalOf is approved, and gives the answer only if it agrees.
func (m *Machine) approvalOf(t *task, request effect.Effect) (*effect.Answer, error) {
	result := t.takeResult()
	short := value.Clip(request.Approval.Summary, maxSummary)
	switch {
	case len(request.Approval.Summary) > maxApprovalLength:
		return nil, value.Errorf("policy", "a request for approval may hold at most %d KiB: %s", maxApprovalLength>>10, short)
	case result == nil:
		m.ask(t, request)
		return nil, nil
	case result.Answer == nil:
		return nil, value.Errorf("denied", "nobody answered within %s: %s", value.Millis(m.policy(t).ApprovalTimeoutMS), short)
	case !result.Answer.Approve:
		return nil, value.Errorf("denied", "%s: %s", attributed("denied", result.Answer.By, result.Answer.Reason), short)
	}
	return result.Answer, nil
}

// attributed tells what was done, and as far as is known by whom and why.
func attributed(verb, by, reason string) string {
	if by != "" {
		verb += " by " + value.Clip(by, maxName)
	}
	if reason != "" {
		verb += " (" + reason + ")"
	}
	return verb
}

func (m *Machine) requestOf(l effect.Letter) *pending {
	if !l.IsAnswer() {
		return nil
	}
	for _, step := range sortedKeys(m.Pending) {
		if p := m.Pending[step]; p.Effect.Approval != nil && p.Effect.Approval.ID == l.ID {
			return p
		}
	}
	return nil
}

func (m *Machine) checkAnswer(l effect.Letter) error {
	p := m.requestOf(l)
	if p == nil {
		return fmt.Errorf("no request %q is open: it was answered, has timed out, or was never made", value.Clip(l.ID, 60))
	}
	request := p.Effect.Approval
	switch isQuestion := request.Kind == effect.AskKind; {
	case l.Kind == effect.AnswerLetter && !isQuestion:
		return fmt.Errorf("request %s wants an approval or a denial, and no value", l.ID)
	case l.Kind == effect.AnswerLetter:
		_, err := m.Tasks[p.Task].top().Native.routine.(*question).read(m, l.Value)
		return err
	case l.Approve == nil:
		return errors.New("it neither approves nor denies")
	case !*l.Approve:
		return nil
	case isQuestion:
		return fmt.Errorf("request %s is a question, which wants an answer with a value", l.ID)
	}
	return m.checkEdits(p, l)
}

// editWords name the fields in which a sender may take an edit to belong.
var editWords = []string{"args", "arguments", "params", "parameters", "input", "edit", "edits", "value", "command"}

// checkEdits refuses an approval of something else than would run.
func (m *Machine) checkEdits(p *pending, l effect.Letter) error {
	suspects, call := editWords, m.editableCall(p)
	if call != nil {
		f := &m.program.Funcs[call.Func]
		suspects = slices.Concat(suspects, paramNames(f), []string{f.Name})
	}
	for _, stray := range l.Strays {
		words := "_" + strings.ToLower(stray) + "_"
		if slices.ContainsFunc(suspects, func(name string) bool { return strings.Contains(words, "_"+strings.ToLower(name)+"_") }) {
			return fmt.Errorf(`the field %q looks like an edit, so nothing was approved: edits go in "set", as in {"set": {"amount": "$40"}}`, value.Clip(stray, 60))
		}
	}
	if l.Set == "" {
		return nil
	}
	if call == nil {
		return fmt.Errorf("only the arguments of an @unsafe call can be edited, and request %s is of the kind %s", l.ID, p.Effect.Approval.Kind)
	}
	_, err := m.edited(&m.program.Funcs[call.Func], m.Tasks[p.Task].locals(), l.Set)
	return err
}

func (m *Machine) editableCall(p *pending) *procedureCall {
	if p.Effect.Approval.Kind != "unsafe" {
		return nil
	}
	return m.Tasks[p.Task].top().Native.routine.(*procedureCall)
}

func paramNames(f *ir.Func) []string {
	names := make([]string, len(f.Params))
	for i, p := range f.Params {
		names[i] = p.Name
	}
	return names
}

func (m *Machine) edited(f *ir.Func, args []value.Value, set effect.JSON) ([]value.Value, error) {
	edits, err := value.ParseWritten([]byte(set))
	if err == nil && !edits.HasFields() {
		err = errors.New("edits are an object of arguments")
	}
	if err == nil {
		args, err = typejson.Edit(m.program.Program, f.Params, args, m.widen(edits))
	}
	if err != nil {
		return nil, fmt.Errorf("the arguments of %s cannot be edited so: %w", f.Name, err)
	}
	return args, nil
}

// takeAnswer ends a request with a letter that has been checked.
func (m *Machine) takeAnswer(l effect.Letter) *contract.Given {
	answer := &effect.Answer{ID: l.ID, Approve: l.Kind == effect.AnswerLetter || *l.Approve, By: l.By, Reason: l.Reason, Value: l.Value}
	if answer.Approve {
		answer.Set = l.Set
	}
	given := &contract.Given{Step: m.requestOf(l).Effect.Step, Result: effect.Result{Answer: answer}}
	m.Resolve(given.Step, given.Result)
	return given
}

// closeRequest records how a request has ended; answer is nil if it has timed out.
func (m *Machine) closeRequest(e effect.Effect, answer *effect.Answer) {
	request := e.Approval
	m.decided(e.At, "approval", verdictOf(answer), "%s: %s", request.ID, request.Summary)
	if !m.Version.Has(rules.Inbox) {
		return
	}
	r := effect.Record{Step: e.Step, Parent: e.Parent, At: e.At, Kind: e.Name, Name: request.ID, Args: value.Clip(request.Summary, maxRecordText), Outcome: "timeout"}
	if answer != nil {
		r.Outcome, r.By = "approved", answer.By
		r.Text = value.Clip(cmp.Or(string(answer.Value), string(answer.Set), answer.Reason), maxRecordText)
		if !answer.Approve {
			r.Outcome = "denied"
		} else if request.Kind == effect.AskKind {
			r.Outcome = "answered"
		}
	}
	m.output.Records = append(m.output.Records, r)
}

// approvedArguments asks a person about an @unsafe call, and puts any edits in place of its arguments.
func (c *procedureCall) approvedArguments(m *Machine, t *task, record *effect.Record) (bool, error) {
	f := &m.program.Funcs[c.Func]
	request := m.approval(t, "unsafe", f.Name+" "+record.Args)
	if m.Version.Has(rules.Inbox) {
		request.Approval.Schema = effect.JSON(typejson.OfParams(m.program.Program, f))
	}
	answer, err := m.approvalOf(t, request)
	if answer == nil || answer.Set == "" {
		return answer != nil, err
	}
	args, err := m.edited(f, t.locals(), answer.Set)
	if err != nil { // A move has changed the parameters since, so the person is asked again.
		m.ask(t, request)
		return false, nil
	}
	copy(t.locals(), args)
	record.Proposed, record.Args = value.Clip(record.Args, maxRecordText), m.showArguments(t, f)
	record.By = answer.By
	m.tellModels(t, fmt.Sprintf("[The arguments of %s were %s. It was called with %s.]",
		f.Name, attributed("edited", cmp.Or(answer.By, "a person"), answer.Reason), value.Clip(record.Args, maxReason)))
	return true, nil
}
