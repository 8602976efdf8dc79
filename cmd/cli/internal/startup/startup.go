// Package startup holds garbage collection off while the process starts. The Temporal
// server's packages allocate much as they initialise, nearly all of it for good, and
// collecting meanwhile adds a third to the time of a short command.
package startup

import (
	"runtime/debug"
	"time"
)

const grace = 200 * time.Millisecond

func init() {
	usual := debug.SetGCPercent(-1)
	time.AfterFunc(grace, func() { debug.SetGCPercent(usual) })
}
