package storetest

import (
	"testing"

	"github.com/orchard/orchard/internal/store"
)

func chatAnswers(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	first := store.ChatAnswer{Message: "m", Run: "@acme:r", Request: "a1"}
	ok(t, s.NoteChatAnswer(ctx, first))
	ok(t, s.NoteChatAnswer(ctx, store.ChatAnswer{Message: "m", Run: "@acme:r", Request: "a2"}))
	ok(t, s.NoteChatAnswer(ctx, store.ChatAnswer{Message: "other", Run: "r", Request: "a1"}))
	expect(t, &first)(s.ChatAnswerOf(ctx, "m"))
	expect(t, []store.ChatAnswer{first})(s.ChatAnswersTo(ctx, "@acme:r"))

	ok(t, s.ForgetChatAnswer(ctx, "m"))
	expect(t, (*store.ChatAnswer)(nil))(s.ChatAnswerOf(ctx, "m"))
}
