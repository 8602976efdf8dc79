package api

import (
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchard/orchard/internal/runs/live"
)

func TestEventsStayOnOneLineAndSilenceIsFilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := httptest.NewRecorder()
		new(server).sendEvents(t.Context(), recorder, func(yield func(live.Event, error) bool) {
			yield(live.Event{Kind: live.Text, Text: "a\r\n\nid: forged"}, nil)
			time.Sleep(keepAliveEvery + time.Second)
			yield(live.Event{Kind: live.Result, ID: "last"}, nil)
		})
		want := strings.Join([]string{
			": open",
			"event: text\n" + `data: {"event":"text","text":"a\r\n\nid: forged"}`,
			": alive",
			"id: last\nevent: result\n" + `data: {"event":"result","id":"last"}`,
			"",
		}, "\n\n")
		if got := recorder.Body.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
