package recall

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/store/storetest"
	"github.com/orchard/orchard/internal/tool/egress"
)

func TestChunksAreBoundedAndLoseNothing(t *testing.T) {
	pieces := []string{"word", " ", ". ", "\n\n", "\r\n", "\n# ", "日本語", "。", "é", strings.Repeat("語", 500)}
	random := rand.New(rand.NewPCG(1, 2))
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	for range 100 {
		var text strings.Builder
		for range random.IntN(200) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		passages := chunk(text.String())
		for _, p := range passages {
			if p == "" || len(p) > maxPassage || !utf8.ValidString(p) {
				t.Fatalf("bad passage %q", p)
			}
		}
		if squeeze(strings.Join(passages, "")) != squeeze(text.String()) {
			t.Fatalf("%q was changed", text.String())
		}
	}
}

func TestChunksEndWithParagraphs(t *testing.T) {
	paragraph := strings.TrimSpace(strings.Repeat("One sentence. ", 50))
	if got := chunk(paragraph + "\r\n\r\n" + paragraph); !slices.Equal(got, []string{paragraph, paragraph}) {
		t.Errorf("got %q", got)
	}
}

func TestEveryEmbeddingProviderHasARequestAndAModel(t *testing.T) {
	for _, name := range ir.EmbeddingProviderNames() {
		if _, err := NewEmbedder(provider.Config{Provider: name, APIKey: "key"}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestKeywordRanking(t *testing.T) {
	texts := []string{
		"The shop is by the river.", "Refunds take five days.", "返品は三十日以内に受け付けます。", "送料は無料です。",
		"Доставка бесплатная.", "환불은 5일 걸립니다", "the cafe\u0301 closes early", "tie b", "tie a", "tie b",
	}
	q := Query{TopK: 2}
	for _, text := range texts {
		q.Knowledge = append(q.Knowledge, Source{Text: text})
	}
	library := New(storetest.New(t))
	for goal, want := range map[string][]int{
		"REFUND?": {1}, "送料": {3}, "返品したい": {2}, "ДОСТАВКА": {4}, "환불": {5}, "Café": {6}, "ｒｉｖｅｒ": {0},
		"tie": {7, 8}, "nothing matches": {0, 1}, "": {0, 1},
	} {
		q.Goal = goal
		got, err := library.Search(t.Context(), q)
		if err != nil || !slices.EqualFunc(got, want, func(text string, i int) bool { return text == texts[i] }) {
			t.Errorf("%q found %q, %v; want numbers %v", goal, got, err, want)
		}
	}
}

func TestPassagesAreBoundedInBytes(t *testing.T) {
	var text strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&text, "apple %d. ", i)
	}
	got, err := New(storetest.New(t)).Search(t.Context(), Query{Goal: "apple", TopK: 1000, Knowledge: []Source{{Text: text.String()}}})
	if size := len(strings.Join(got, "")); err != nil || size > maxFound || size < maxFound-maxPassage {
		t.Errorf("found %d bytes, %v", size, err)
	}
}

func TestAPageIsFetchedAgainWhenOld(t *testing.T) {
	var fetches atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if n := fetches.Add(1); n == 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			fmt.Fprint(w, "edition ", n)
		}
	}))
	defer site.Close()
	s, now := storetest.New(t), time.Now()
	var library *Library
	for i, step := range []struct {
		restart bool
		wait    time.Duration
		edition int
		fetches int32
	}{{true, 0, 1, 1}, {false, time.Minute, 1, 1}, {true, 0, 1, 1}, {false, pageLife, 2, 2}, {true, pageLife, 2, 3}, {false, time.Minute, 2, 3}, {false, pageRetry, 4, 4}} {
		if now = now.Add(step.wait); step.restart {
			library = New(s)
			library.now = func() time.Time { return now }
		}
		got, err := library.Page(t.Context(), egress.Guard{Rules: effect.Egress{Local: true}}, site.URL, nil)
		if err != nil || got.Text != fmt.Sprint("edition ", step.edition) || fetches.Load() != step.fetches {
			t.Fatalf("step %d: %q, %v after %d fetches", i, got.Text, err, fetches.Load())
		}
	}
}
