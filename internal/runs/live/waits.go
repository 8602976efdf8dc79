package live

import (
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

// listedIn reports false unless the memo has the key.
func listedIn[T any](memo *commonpb.Memo, key string) (items []T, ok bool) {
	payload := memo.GetFields()[key]
	ok = payload != nil && converter.GetDefaultDataConverter().FromPayload(payload, &items) == nil
	return items, ok
}

func requestEvent(e effect.Effect) Event {
	kind := Approval
	if e.Approval.Kind == effect.AskKind {
		kind = Ask
	}
	return Event{Kind: kind, Step: e.Step, Parent: e.Parent, At: e.At, Name: e.Approval.ID, Outcome: Waits, Text: e.Approval.Summary, Request: e.Approval}
}

func receiveEvent(receive effect.Receive) Event {
	return Event{Kind: Receive, Name: receive.Name, Outcome: Waits}
}

// carryWaits notes the waits that an earlier execution has told of.
func (t *teller) carryWaits(memo *commonpb.Memo) {
	requests, _ := listedIn[contract.ShownRequest](memo, contract.MemoApprovals)
	for _, shown := range requests {
		t.asked[shown.ID] = true
		t.requests = append(t.requests, requestEvent(effect.Effect{Step: shown.Step, Approval: &shown.Approval}))
	}
	t.awaited, _ = listedIn[effect.Receive](memo, contract.MemoEvents)
}

// readRequests tells of new requests.
func (t *teller) readRequests(requests []effect.Effect) {
	for _, e := range requests {
		if e.Approval != nil {
			t.asked[e.Approval.ID] = true
			t.requests = append(t.requests, requestEvent(e))
			t.tell(requestEvent(e))
		}
	}
}

// readWaits tells of the receives that a change of the memo adds, and of the requests that no marker has.
func (t *teller) readWaits(memo *commonpb.Memo) {
	requests, changed := listedIn[contract.ShownRequest](memo, contract.MemoApprovals)
	for _, shown := range requests {
		if !t.asked[shown.ID] && (shown.Step == 0 || t.alone) {
			t.readRequests([]effect.Effect{{Step: shown.Step, Approval: &shown.Approval}})
		}
	}
	if changed && len(requests) < contract.MemoApprovalsShown { // The memo has all that are open.
		t.requests = slices.DeleteFunc(t.requests, func(e Event) bool {
			return !slices.ContainsFunc(requests, func(shown contract.ShownRequest) bool { return shown.ID == e.Name })
		})
	}
	receives, changed := listedIn[effect.Receive](memo, contract.MemoEvents)
	if !changed {
		return
	}
	for _, receive := range receives {
		if !slices.Contains(t.awaited, receive) {
			t.tell(receiveEvent(receive))
		}
	}
	t.awaited = receives
}
