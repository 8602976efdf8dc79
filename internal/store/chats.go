package store

import (
	"context"
	"time"
)

// ChatAnswer says that a message of a chat was taken as the answer to a run's question. It holds none of the text.
type ChatAnswer struct {
	Message string // the ID that a run of its own would have had
	Run     string
	Request string
}

// NoteChatAnswer records an answer, unless its message has one.
func (s *Store) NoteChatAnswer(ctx context.Context, a ChatAnswer) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.admit(a.Run)
		t.exec(`INSERT INTO chat_answers (message, run, request, written) VALUES ($1, $2, $3, $4) ON CONFLICT (message) DO NOTHING`,
			a.Message, []byte(a.Run), a.Request, time.Now().UnixMilli())
		return nil
	})
}

// ForgetChatAnswer takes back a record whose answer the run did not use.
func (s *Store) ForgetChatAnswer(ctx context.Context, message string) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.exec(`DELETE FROM chat_answers WHERE message = $1`, message)
		return nil
	})
}

// ChatAnswerOf gives a message's record, or nil if it has none.
func (s *Store) ChatAnswerOf(ctx context.Context, message string) (*ChatAnswer, error) {
	found, err := s.chatAnswers(ctx, `message = $1`, message)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

// ChatAnswersTo gives the records of a run, newest first.
func (s *Store) ChatAnswersTo(ctx context.Context, run string) ([]ChatAnswer, error) {
	return s.chatAnswers(ctx, `run = $1 ORDER BY written DESC`, []byte(run))
}

func (s *Store) chatAnswers(ctx context.Context, condition string, key any) ([]ChatAnswer, error) {
	return collect(ctx, s, func(a *ChatAnswer) []any { return []any{&a.Message, &a.Run, &a.Request} },
		`SELECT message, run, request FROM chat_answers WHERE `+condition, key)
}

func (t *tx) forgetChatAnswers(run string, before int64) {
	t.exec(`DELETE FROM chat_answers WHERE run = $1 AND written < $2`, []byte(run), before)
}
