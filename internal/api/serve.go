package api

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/service"
)

// Serve answers on a listener until ctx ends. Then it ends the streams, and lets other requests finish for a while.
func Serve(ctx context.Context, listener net.Listener, svc *service.Service, options Options) error {
	web := &http.Server{
		Handler:           New(ctx, svc, options),
		ReadHeaderTimeout: headerPatience,
		ReadTimeout:       readPatience,
		IdleTimeout:       idlePatience,
		MaxHeaderBytes:    maxHeaderBytes,
	}
	if options.Logger != nil {
		web.ErrorLog = slog.NewLogLogger(options.Logger.Handler(), slog.LevelError)
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainPatience)
	defer cancel()
	if web.Shutdown(draining) != nil {
		return web.Close()
	}
	return nil
}

// withWriteDeadlines drops a client that stops reading. One deadline for a whole answer would cut every long stream.
func withWriteDeadlines(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		timed := timedWriter{w}
		defer timed.extend() // The server writes the answer's end after the handler has returned.
		next.ServeHTTP(timed, r)
	})
}

type timedWriter struct{ http.ResponseWriter }

func (w timedWriter) extend() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writePatience)) // The next write reports a closed connection.
}

func (w timedWriter) Write(data []byte) (written int, err error) {
	const pieceBytes = 64 << 10
	for piece := range slices.Chunk(data, pieceBytes) {
		w.extend()
		n, err := w.ResponseWriter.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// FlushError is what http.ResponseController calls.
func (w timedWriter) FlushError() error {
	w.extend()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Flush is for libraries that ask for an http.Flusher.
func (w timedWriter) Flush() { _ = w.FlushError() }

func (w timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
