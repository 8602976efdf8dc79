package transcript

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/store/storetest"
)

// counted tallies the use of a real store.
type counted struct {
	Blobs
	reads, writes, written int
}

func (c *counted) PutBlob(ctx context.Context, blob store.Blob) (string, error) {
	c.writes, c.written = c.writes+1, c.written+len(blob.Data)
	return c.Blobs.PutBlob(ctx, blob)
}

func (c *counted) Blob(ctx context.Context, hash string) ([]byte, error) {
	c.reads++
	return c.Blobs.Blob(ctx, hash)
}

func message(text string) provider.Message {
	return provider.Message{Message: effect.Message{Role: effect.Assistant, Text: text}, Opaque: provider.Opaque{Maker: "m", Data: `{ "thinking": "" }`}}
}

func load(t *testing.T, a *Archive, ref string) *Conversation {
	t.Helper()
	c, err := a.Load(t.Context(), ref)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func step(t *testing.T, a *Archive, ref, text string) string {
	t.Helper()
	c := load(t, a, ref)
	defer a.Release(c)
	if ref == "" {
		c.System, c.Tools = strings.Repeat("s", 5000), []effect.ToolDef{{Name: "look", Schema: json.RawMessage(`{}`)}}
	}
	c.Messages = append(c.Messages, message(text))
	next, err := a.Save(t.Context(), c, "run")
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func TestCostIsLinear(t *testing.T) {
	const steps = 50
	blobs := &counted{Blobs: storetest.New(t)}
	warm, ref := New(blobs, 1<<20), ""
	for range steps {
		ref = step(t, warm, ref, "\x00"+strings.Repeat("x", 1000))
	}
	if blobs.reads != 0 || blobs.writes != steps || blobs.written > 6000+steps*1300 {
		t.Errorf("%d reads, and %d writes of %d bytes", blobs.reads, blobs.writes, blobs.written)
	}
	other := New(blobs, 1<<20)
	cold := load(t, other, ref)
	if blobs.reads != steps || len(cold.Messages) != steps || !reflect.DeepEqual(cold, load(t, warm, ref)) {
		t.Errorf("a cold load took %d reads, or differs from the warm one", blobs.reads)
	}
	other.Release(cold)

	ref = step(t, other, step(t, other, ref, "a"), "b")
	warm.Release(load(t, warm, ref))
	ref, blobs.reads = step(t, other, ref, "c"), 0
	if c := load(t, warm, ref); blobs.reads != 1 || len(c.Messages) != steps+3 {
		t.Errorf("catching up with another worker took %d reads for %d messages", blobs.reads, len(c.Messages))
	}
}

func TestBranchesAndFailedAttemptsStayApart(t *testing.T) {
	a := New(storetest.New(t), 1<<20)
	root := step(t, a, "", "root")
	attempt := load(t, a, root)
	attempt.Messages = append(attempt.Messages, message("never saved"))
	a.Release(attempt)
	for text, ref := range map[string]string{"left": step(t, a, root, "left"), "right": step(t, a, root, "right")} {
		if got := load(t, a, ref).Messages; !reflect.DeepEqual(got, []provider.Message{message("root"), message(text)}) {
			t.Errorf("%s: %v", text, got)
		}
	}
	if _, err := a.Load(t.Context(), strings.Repeat("0", 64)); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("an unknown reference: %v", err)
	}
}
