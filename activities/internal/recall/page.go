package recall

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/egress"
	"github.com/orchard/orchard/internal/tool/readable"
)

const (
	pageLife = time.Hour
	// pageRetry keeps a site that is down from slowing every turn.
	pageRetry = 5 * time.Minute
)

type page struct {
	Source
	due time.Time // when to fetch it again
}

func newPage(stored store.Page) page {
	return page{Source{Text: stored.Text, ID: digest(stored.Text)}, stored.Fetched.Add(pageLife)}
}

// Page gives the text at a URL: a recent copy, a new one or, if that fails, the last.
func (l *Library) Page(ctx context.Context, guard egress.Guard, url string, redactor *secret.Redactor) (Source, error) {
	// The rules are in the key, so that no agent reads a copy of what it may not fetch.
	key := fmt.Sprintf("page %q %q %t", url, guard.Rules.Domains, guard.Rules.Local && !guard.Ceiling.NoLocalHTTP)
	done, err := l.turns.take(ctx, key)
	if err != nil {
		return Source{}, err
	}
	defer done()
	p, ok := l.pages.Get(key)
	if !ok || !l.now().Before(p.due) {
		if p, err = l.refresh(ctx, key, guard, url, redactor); err != nil {
			return Source{}, err
		}
		l.pages.Put(key, p, len(key)+len(p.Text))
	}
	return p.Source, nil
}

func (l *Library) refresh(ctx context.Context, key string, guard egress.Guard, url string, redactor *secret.Redactor) (page, error) {
	stored, found, err := l.store.Page(ctx, key)
	if err != nil {
		return page{}, err
	}
	last := newPage(stored)
	if found && l.now().Before(last.due) {
		return last, nil
	}
	fetched, err := readable.Fetch(ctx, guard, url)
	refusal, _ := errors.AsType[*effect.Failure](err)
	switch {
	case err == nil:
		stored = store.Page{Text: redactor.Text(strings.TrimSpace(fetched.Title + "\n\n" + fetched.Text)), Fetched: l.now()}
		return newPage(stored), l.store.PutPage(ctx, key, stored)
	case ctx.Err() != nil:
		return page{}, ctx.Err()
	case refusal != nil && refusal.Kind == "policy":
		return page{}, &effect.Failure{Kind: refusal.Kind, Message: "a knowledge url may not be fetched: " + refusal.Message}
	case !found:
		return page{}, &effect.Failure{Kind: "http", Message: "a knowledge url cannot be read, and there is no earlier copy: " + err.Error()}
	}
	last.due = l.now().Add(pageRetry)
	return last, nil
}
