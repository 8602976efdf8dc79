package casetest

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

// moment is the last thing that happened in a run: a step began, or it ended. Step 0 is the run's start.
type moment struct {
	step  int
	ended bool
}

// delivery is an event, a message or a stop, and when it came.
type delivery struct {
	effect.Letter
	moment
}

// mail is what a recorded run was sent.
type mail struct {
	now        moment
	deliveries []delivery
	used       map[int]bool // by the letter's number
	// stopped has the steps that a stop withdrew, for which a case needs no reply.
	stopped map[int]bool
}

func (m *mail) delivered(_ int64, letter effect.Letter) {
	m.deliveries = append(m.deliveries, delivery{letter, m.now})
}

func (m *mail) issued(issue contract.Issue) {
	for _, receipt := range issue.Receipts {
		m.used[receipt.Number] = receipt.Fate == effect.Used
	}
	for _, e := range issue.Effects {
		if pointName(e) != "" {
			m.now = moment{step: e.Step}
		}
	}
	if slices.ContainsFunc(m.deliveries, func(d delivery) bool { return d.Kind == effect.StopLetter }) {
		for _, step := range issue.Cancels {
			m.stopped[step] = true
		}
	}
}

// sends gives the letters that the run used. A step that the case leaves out has no point, and stands for the last before it that has.
func (m *mail) sends(points map[int]point) (sends []Send) {
	for _, d := range m.deliveries {
		if !m.used[d.Number] {
			continue
		}
		var send Send
		switch d.Kind {
		case effect.EventLetter:
			send.Event, send.Value = new(text(d.Name)), writtenNode(d.Value)
		case effect.SteerLetter:
			send.Steer = new(text(d.Text))
		default:
			send.Stop, send.By = new(text(d.Reason)), text(d.By)
		}
		for d.step > 0 && points[d.step].IsZero() {
			d.moment = moment{d.step - 1, true}
		}
		if d.ended {
			send.After = points[d.step]
		} else {
			send.During = points[d.step]
		}
		sends = append(sends, send)
	}
	return sends
}

// replyOf keeps who answered only where a program or a model is told.
func replyOf(answer *effect.Answer) Reply {
	switch {
	case answer == nil:
		return Reply{Timeout: true}
	case answer.Value != "":
		return Reply{Approve: true, details: details{Answer: writtenNode(answer.Value)}}
	case answer.Set != "":
		return Reply{Approve: true, details: details{Set: writtenNode(answer.Set), By: text(answer.By)}}
	case !answer.Approve && answer.Reason+answer.By != "":
		return Reply{details: details{Deny: new(text(answer.Reason)), By: text(answer.By)}}
	}
	return Reply{Approve: answer.Approve}
}

// writtenNode keeps the digits of numbers, which count where text or money is wanted.
func writtenNode(data effect.JSON) yaml.Node {
	v, _ := value.ParseWritten([]byte(data)) // the run took it, so it is JSON, or nothing for null
	return nodeOf(v)
}
