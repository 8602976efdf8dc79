package service

import (
	"context"
	"os"
	"time"

	"github.com/orchard/orchard/internal/node/home"
)

const diskInterval = time.Second

// WhileWritable runs wait, and stops it with the reason if the data folder can no longer be
// written to. Temporal takes a full disk for a passing fault, and would try on in silence.
func (s *Service) WhileWritable(ctx context.Context, wait func(context.Context) error) error {
	watched, cancel := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-watched.Done():
				return
			case <-time.After(diskInterval):
			}
			if _, err := os.Stat(s.Home); err != nil {
				continue // there is none, and looking must not make one
			}
			if _, err := home.Prepare(s.Home); err != nil {
				cancel(err)
			}
		}
	}()
	err := wait(watched)
	cancel(err) // the first cause stands
	<-stopped
	if err != nil {
		return context.Cause(watched)
	}
	return nil
}
