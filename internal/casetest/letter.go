package casetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/orchard/orchard/internal/core/effect"
)

const timeoutWord = "timeout"

// Reply is what a request is told: true, false, timeout, or a map that says more.
type Reply struct {
	Approve, Timeout bool
	details
}

// details is a Reply as a map, which has one of Answer, Set and Deny.
type details struct {
	Answer yaml.Node `yaml:"answer,omitempty"`
	Set    yaml.Node `yaml:"set,omitempty"`
	Deny   *text     `yaml:"deny,omitempty"` // the reason
	By     text      `yaml:"by,omitempty"`
}

func (d details) forms() int { return countTrue(!d.Answer.IsZero(), !d.Set.IsZero(), d.Deny != nil) }

func countTrue(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

// UnmarshalYAML has the one form in which the library goes on refusing unknown keys.
func (r *Reply) UnmarshalYAML(decode func(any) error) error {
	var word string
	if decode(&word) == nil {
		r.Timeout = word == timeoutWord
		if !r.Timeout && decode(&r.Approve) != nil {
			return fmt.Errorf("%.40q in approvals is not true, false or timeout; to answer a question, write {answer: %.40[1]s}", word)
		}
		return nil
	}
	if err := decode(&r.details); err != nil {
		return err
	}
	if r.forms() != 1 {
		return errors.New("a map in approvals has one of answer, set and deny")
	}
	r.Approve = r.Deny == nil
	return nil
}

// MarshalYAML has the result type that the library asks for.
func (r Reply) MarshalYAML() (any, error) {
	switch {
	case r.Timeout:
		return timeoutWord, nil
	case r.forms() == 0:
		return r.Approve, nil
	}
	return r.details, nil
}

func (r Reply) letter(request string) (l effect.Letter, err error) {
	l = effect.Letter{Kind: effect.ApprovalLetter, ID: request, Approve: &r.Approve, By: string(r.By)}
	switch {
	case !r.Answer.IsZero():
		l.Kind, l.Approve = effect.AnswerLetter, nil
		l.Value, err = letterJSON(r.Answer)
	case !r.Set.IsZero():
		l.Set, err = letterJSON(r.Set)
	case r.Deny != nil:
		l.Reason = string(*r.Deny)
	}
	return l, err
}

func letterJSON(node yaml.Node) (effect.JSON, error) {
	data, err := jsonOf(asWritten(node))
	return effect.JSON(data), err
}

// Send is an event, a message or a stop. Without a point, it comes before the run has done anything.
type Send struct {
	Event  *text     `yaml:"event,omitempty"`
	Value  yaml.Node `yaml:"value,omitempty"`
	Steer  *text     `yaml:"steer,omitempty"`
	Stop   *text     `yaml:"stop,omitempty"` // the reason
	ID     text      `yaml:"id,omitempty"`
	By     text      `yaml:"by,omitempty"`
	During point     `yaml:"during,omitempty"`
	After  point     `yaml:"after,omitempty"`
}

func (s Send) letter() (l effect.Letter, err error) {
	l = effect.Letter{ID: string(s.ID), By: string(s.By)}
	switch {
	case countTrue(s.Event != nil, s.Steer != nil, s.Stop != nil) != 1:
		err = errors.New("it must have one of event, steer and stop")
	case !s.During.IsZero() && !s.After.IsZero():
		err = errors.New("it cannot have both during and after")
	case s.Event != nil:
		l.Kind, l.Name = effect.EventLetter, string(*s.Event)
		l.Value, err = letterJSON(s.Value)
	case !s.Value.IsZero():
		err = errors.New("only an event has a value")
	case s.Steer != nil:
		l.Kind, l.Text = effect.SteerLetter, string(*s.Steer)
	default:
		l.Kind, l.Reason = effect.StopLetter, string(*s.Stop)
	}
	return l, err
}

// point is one of a run's calls or waits, such as "model 2": its name, and which of that name it is.
type point struct {
	name string
	nth  int
}

// pointName is empty for what a case cannot name, since a test does it otherwise than a worker, or not at all.
func pointName(e effect.Effect) string {
	switch {
	case e.Begin != nil, e.Compact != nil, e.Model != nil && e.Name == "summary", e.Timer != nil && (e.Timer.Wakeable || e.Name == effect.DeadlineName):
		return ""
	case e.Model != nil:
		return "model"
	case e.Approval != nil:
		return "request"
	}
	return e.Name
}

// IsZero reports whether no point was given.
func (p point) IsZero() bool { return p.name == "" }

func (p point) String() string { return fmt.Sprint(p.name, " ", p.nth) }

// MarshalText writes the point as a case has it.
func (p point) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText takes a name alone for the first of that name.
func (p *point) UnmarshalText(written []byte) (err error) {
	name, number, numbered := strings.Cut(string(written), " ")
	p.name, p.nth = name, 1
	if numbered {
		p.nth, err = strconv.Atoi(number)
	}
	if name == "" || err != nil || p.nth < 1 {
		return fmt.Errorf(`%.60q is not a point of a run, such as "model 2" or "receive"`, written)
	}
	return nil
}

// asWritten makes text of the numbers that only YAML has, such as 007, so that a case sends what `orch answer` would.
func asWritten(node yaml.Node) yaml.Node {
	if tag := node.ShortTag(); (tag == "!!int" || tag == "!!float") && !json.Valid([]byte(node.Value)) {
		node.Tag = "!!str"
	}
	children := node.Content
	node.Content = nil
	for _, child := range children {
		node.Content = append(node.Content, new(asWritten(*child)))
	}
	return node
}
