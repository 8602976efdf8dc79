package live

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"regexp"
	"strconv"
)

// Errors for an event's ID.
var (
	// ErrBadID is in the error for an ID that names no event of the run.
	ErrBadID = errors.New("the stream cannot be rejoined")
	// ErrEnded means that the ID is that of the result, and that nothing has happened since.
	ErrEnded = errors.New("the run has ended, and its last event has been sent")
)

// place is where in a run's history an event comes from, so every process gives the event the same ID.
type place struct {
	execution string
	event     int64 // of the history
	index     int   // among the events that it gives
}

// resultEvent stands for the history event of an execution's result, which follows all others.
const resultEvent = math.MaxInt32

var idForm = regexp.MustCompile(`^([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.([0-9]{1,10})\.([0-9]{1,6})\.[0-9a-f]{8}$`)

// id ends in a checksum, which tells a damaged ID or another run's from one that has expired.
func (p place) id(run string) string {
	text := fmt.Sprintf("%s.%d.%d", p.execution, p.event, p.index)
	return fmt.Sprintf("%s.%08x", text, crc32.ChecksumIEEE([]byte(text+run)))
}

func parseID(run, id string) (p place, err error) {
	parts := idForm.FindStringSubmatch(id)
	if parts == nil {
		return p, fmt.Errorf("%w: %.80q is not an event's ID", ErrBadID, id)
	}
	p.execution = parts[1]
	p.event, _ = strconv.ParseInt(parts[2], 10, 64) // The form allows only numbers that fit.
	p.index, _ = strconv.Atoi(parts[3])
	if p.id(run) != id {
		return place{}, fmt.Errorf("%w: %q is not the ID of an event of this run", ErrBadID, id)
	}
	return p, nil
}

// follows compares two places in one execution.
func (p place) follows(other place) bool {
	return cmp.Or(cmp.Compare(p.event, other.event), cmp.Compare(p.index, other.index)) > 0
}
