package toolenv

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// Warnings collects what a call has to tell people besides its result. It is safe for concurrent use.
type Warnings struct {
	mu    sync.Mutex
	texts []string
}

// List gives the warnings so far.
func (w *Warnings) List() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.texts)
}

// Warn adds a warning to the result of the call that ctx belongs to. A run shows each text once.
func Warn(ctx context.Context, format string, args ...any) {
	w := From(ctx).Warnings
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.texts = append(w.texts, fmt.Sprintf(format, args...))
}
