package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
)

// Steer is the way to meet a session's open turn that hands it the message, and queues a run only if it does not take it.
const Steer = "steer"

// CheckWhenBusy checks a way to meet a session's open turn. The error calls it what.
func CheckWhenBusy(what, way, session string, isSkill bool) error {
	switch {
	case way == "":
	case way != Steer && way != string(contract.Queue) && way != string(contract.Reject):
		return refuse(Invalid, "%s must be queue, steer or reject, not %q", what, way)
	case session == "":
		return refuse(Invalid, "%s needs a session, since a private one is never busy", what)
	case way == Steer && isSkill:
		return refuse(Invalid, "%s can steer with a message, but not with a skill", what)
	}
	return nil
}

func withWhenBusy(request runs.Request, way string) runs.Request {
	request.Options.WhenBusy = contract.WhenBusy(way)
	if way == Steer {
		request.Options.WhenBusy, request.Steer = contract.Queue, true
	}
	return request
}

// MeetOpenTurn does the starter's part for a session that may be busy. It gives the message's delivery if an open turn
// has it, an error of the kind Conflict if the request is rejected, and neither if its run is to be started.
func (s *Service) MeetOpenTurn(ctx context.Context, request runs.Request) (*runs.Delivery, error) {
	rejects := request.Options.WhenBusy == contract.Reject
	steers := request.Steer && request.Skill == "" && request.Options.Handler == ""
	if !rejects && !steers {
		return nil, nil
	}
	if request.ID != "" {
		// A start that is repeated must find its own run.
		if _, err := s.Runs.Describe(ctx, request.ID); !errors.Is(err, runs.ErrNotFound) {
			return nil, err
		}
	}
	turns, err := s.Runs.OpenTurns(ctx, request.Agent, request.Options.Session)
	if err != nil || len(turns) == 0 {
		return nil, err
	}
	if rejects {
		return nil, refuse(Conflict, "the session %q is busy: run %s has a turn open, so nothing was started", request.Options.Session, turns[0].ID)
	}
	draft := Draft{Letter: effect.Letter{Kind: effect.SteerLetter, ID: request.ID, Once: true, By: request.By}}
	if err := json.Unmarshal(request.Input, &draft.Text); err != nil {
		return nil, fmt.Errorf("reading the message: %w", err)
	}
	return s.steerFirst(ctx, turns, draft)
}

// steerFirst offers a message to the oldest run that is not in line.
func (s *Service) steerFirst(ctx context.Context, turns []runs.Summary, draft Draft) (*runs.Delivery, error) {
	for _, turn := range turns {
		inbox, err := s.Runs.Inbox(ctx, turn.ID)
		if err != nil {
			return nil, err
		}
		if !inbox.State.Open() || inbox.Holder != "" {
			continue
		}
		// With no worker, nobody would be here to queue the message if it turned out to be unused.
		unserved := inbox.Interrupted || s.Runs.Unpolled(ctx, inbox.Run)
		if unserved && !inbox.Delegating() || draft.Check() != nil || checkLetter(inbox, draft.Letter) != nil {
			return nil, nil
		}
		d, err := s.send(ctx, inbox, draft, 0)
		if err != nil || d.Fate == effect.Unused {
			return nil, err
		}
		return d, nil
	}
	return nil, nil
}
