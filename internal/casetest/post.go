package casetest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/machine"
)

// post delivers a case's replies and letters, each at its moment, and follows what becomes of them.
type post struct {
	machine *machine.Machine
	replies []Reply // those that are left
	sends   []Send
	letters []effect.Letter // of sends
	sent    []bool

	points   map[int]point  // by step
	counts   map[string]int // of points, by name
	requests map[int]bool   // the steps of those that have had no reply yet
	faults   []string
}

func newPost(m *machine.Machine, c Case) (*post, error) {
	p := &post{
		machine: m, replies: c.Approvals, sends: c.Send, sent: make([]bool, len(c.Send)),
		points: map[int]point{}, counts: map[string]int{}, requests: map[int]bool{},
	}
	for i, send := range c.Send {
		letter, err := send.letter()
		letter.Ref = fmt.Sprintf("item %d of send", i+1)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", letter.Ref, err)
		}
		p.letters = append(p.letters, letter)
	}
	p.deliver(func(s Send) bool { return s.During.IsZero() && s.After.IsZero() })
	return p, nil
}

// deliver sends the letters whose moment this is, and reports whether there were any.
func (p *post) deliver(isDue func(Send) bool) (some bool) {
	for i, send := range p.sends {
		if !p.sent[i] && isDue(send) {
			p.machine.Deliver(p.letters[i])
			p.sent[i], some = true, true
		}
	}
	return some
}

// follow takes note of what the machine has put out, and reports whether that has made letters due.
func (p *post) follow(out machine.Output) (delivered bool) {
	for _, receipt := range out.Receipts {
		if receipt.Fate == effect.Unused {
			p.faults = append(p.faults, fmt.Sprintf("%s was not used: %s", receipt.Ref, receipt.Reason))
		}
	}
	for _, e := range out.Effects {
		if name := pointName(e); name != "" {
			p.counts[name]++
			p.points[e.Step] = point{name, p.counts[name]}
		}
		if e.Approval != nil {
			p.requests[e.Step] = true
		}
	}
	delivered = p.deliver(func(s Send) bool { return !s.During.IsZero() && p.counts[s.During.name] >= s.During.nth })
	for _, step := range out.Cancels {
		if p.requests[step] && len(p.replies) > 0 && p.replies[0].Timeout { // nobody answered it, as the case says
			p.replies = p.replies[1:]
		}
		delivered = p.ended(step) || delivered
	}
	return delivered
}

// ended sends what comes after a step.
func (p *post) ended(step int) (delivered bool) {
	at, named := p.points[step]
	return named && p.deliver(func(s Send) bool { return s.After == at })
}

// reply gives a request the next of the case's replies. After a timeout the request stays open.
func (p *post) reply(e effect.Effect) error {
	if len(p.replies) == 0 {
		return errors.New("the case has no answer left in approvals")
	}
	reply := p.replies[0]
	p.replies = p.replies[1:]
	delete(p.requests, e.Step)
	if reply.Timeout {
		return nil
	}
	letter, err := reply.letter(e.Approval.ID)
	if err == nil {
		err = p.machine.Check(letter)
	}
	if err != nil {
		return fmt.Errorf("the reply in approvals was refused: %w", err)
	}
	p.machine.Deliver(letter)
	p.ended(e.Step)
	return nil
}

// undelivered tells of each letter that was not used, or whose moment never came.
func (p *post) undelivered() []string {
	var seen []string
	for _, name := range slices.Sorted(maps.Keys(p.counts)) {
		seen = append(seen, point{name, p.counts[name]}.String())
	}
	faults := slices.Clone(p.faults)
	for i, send := range p.sends {
		if p.sent[i] {
			continue
		}
		moment := send.During.String()
		if send.During.IsZero() {
			moment = "the end of " + send.After.String()
		}
		faults = append(faults, fmt.Sprintf("%s was never sent: the run did not come to %s, only to [%s]", p.letters[i].Ref, moment, strings.Join(seen, ", ")))
	}
	return faults
}
