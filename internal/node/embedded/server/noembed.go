//go:build noembed

package server

import (
	"context"
	"errors"
)

var errLeftOut = errors.New("this orch was built without the embedded Temporal server and UI; set TEMPORAL_ADDRESS to a Temporal server")

// Serve reports that this build has no server.
func Serve(context.Context, string) error { return errLeftOut }

// ServeUI reports that this build has no UI.
func ServeUI(_, _ string) (url string, stop func(), err error) { return "", nil, errLeftOut }
