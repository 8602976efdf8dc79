package console

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/api/console/form"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/service"
)

const requestsPerPage = 50

func (c *console) addInbox() {
	c.page("GET "+Root+"{$}", showInbox)
	c.page("POST "+Root+"runs/{id}/requests/{request}", answerRequest)
}

type inboxPage struct {
	Requests       []*request
	Total          int
	Previous, Next int // the numbers of those pages, or 0
}

func showInbox(v *visit) error {
	asking, err := v.caller.AllAsking(v.ctx)
	if err != nil {
		return err
	}
	var all []*request
	for _, run := range asking {
		all = append(all, requestsOf(v.caller, run, Root)...)
	}
	asked, _ := strconv.Atoi(v.r.URL.Query().Get("page")) // Anything else is the first page.
	return v.show("inbox", newInboxPage(all, asked))
}

func newInboxPage(all []*request, number int) inboxPage {
	// Any warning sorts before none, and then what times out first.
	slices.SortStableFunc(all, func(a, b *request) int {
		return cmp.Or(cmp.Compare(b.Warning, a.Warning), cmp.Compare(a.Until, b.Until))
	})
	page := inboxPage{Total: len(all)}
	if chunks := slices.Collect(slices.Chunk(all, requestsPerPage)); len(chunks) > 0 {
		number = min(max(number, 1), len(chunks))
		page.Requests, page.Previous = chunks[number-1], number-1
		if number < len(chunks) {
			page.Next = number + 1
		}
	}
	return page
}

func answerRequest(v *visit) error {
	run, err := v.caller.Asking(v.ctx, v.runID())
	if err != nil {
		return err
	}
	back, _, _ := strings.Cut(ownAddress(v.r.PostForm.Get("back")), "#")
	open := requestsOf(v.caller, run, back)
	at := slices.IndexFunc(open, func(r *request) bool { return r.ID == v.r.PathValue("request") })
	if at < 0 {
		return refusal{http.StatusConflict, "This request no longer waits: it has been answered, or its time is up. Nothing more was sent."}
	}
	r := open[at]
	outcome, err := r.answer(v)
	if err != nil {
		var status int
		status, r.Problem = v.explain(err)
		return v.showWith(status, "refused", r)
	}
	if strings.Contains(back, "?") {
		return v.redirect(back + "&done=" + outcome)
	}
	return v.redirect(back + "?done=" + outcome)
}

// answer sends what was posted, and names the notice that tells of it.
func (r *request) answer(v *visit) (outcome string, err error) {
	if v.r.PostForm.Get("key") != r.Key() {
		return "", refusal{http.StatusConflict, "This request has changed since you saw it, so nothing was sent. Read it again."}
	}
	letter, outcome, err := r.letter(v)
	if err != nil {
		return "", formRefusal(err)
	}
	delivery, err := v.caller.Send(v.ctx, r.Run.ID, service.Draft{Letter: letter})
	if err != nil {
		return "", err
	}
	return outcome, service.Unused(delivery)
}

func (r *request) letter(v *visit) (letter effect.Letter, outcome string, err error) {
	letter = effect.Letter{Kind: effect.ApprovalLetter, ID: r.ID}
	switch verdict := v.r.PostForm.Get("verdict"); {
	case verdict == "deny":
		r.Denying, r.Reason = true, v.typed("reason")
		letter.Approve, letter.Reason = new(false), r.Reason
		if r.IsQuestion() {
			return letter, "declined", nil
		}
		return letter, "denied", nil
	case verdict == "answer" && r.IsQuestion():
		value, err := r.Form.Read(v.r.PostForm)
		letter.Kind, letter.Value = effect.AnswerLetter, effect.JSON(value)
		return letter, "answered", err
	case verdict != "approve":
		return letter, "", refusal{http.StatusBadRequest, "The form neither approves, denies nor answers."}
	}
	letter.Approve = new(true)
	if r.Form == nil {
		return letter, "approved", nil
	}
	edits, err := r.Form.Read(v.r.PostForm)
	if letter.Set = effect.JSON(edits); edits == nil {
		return letter, "approved", err
	}
	return letter, "edited", err
}

// formRefusal gives a status to the error of a form whose fields show what is wrong.
func formRefusal(err error) error {
	if errors.Is(err, form.ErrMisfit) {
		return refusal{http.StatusUnprocessableEntity, "Nothing was sent. Correct what is marked below."}
	}
	return err
}
