package nemesis

import (
	"fmt"
	"slices"
	"strings"
)

// NewStamp gives the nth stamp of a run.
func NewStamp(run string, n int) string { return fmt.Sprintf("%s#%d", run, n) }

func runOf(stamp string) string {
	run, _, _ := strings.Cut(stamp, "#")
	return run
}

// timesIn counts the entries that are a run's ID or one of its stamps.
func timesIn(entries []string, run *Run) (count int) {
	for _, entry := range entries {
		if runOf(entry) == run.ID {
			count++
		}
	}
	return count
}

func (c *checker) checkCommits(run *Run) {
	session := c.Sessions[run.Session]
	least, most := 0, 0
	for _, life := range run.Lives {
		if life.End.Status == Completed {
			least = 1
		}
		// A life that a reset cut short may have committed unseen.
		if !life.SaidCanceled && (life.End.Status == Completed || life.End.Status == Open) {
			most++
		}
	}
	committed := max(timesIn(session.Stamps, run), timesIn(session.Goals, run))
	end := run.lastEnd()
	switch {
	case committed > 0 && most == 0:
		c.report(run, "it was called %s, but its turn is committed: %v", end.Status, session.Stamps)
	case committed > most:
		c.report(run, "its turn is committed %d times: the state is %v and the conversation %v", committed, session.Stamps, session.Goals)
	case timesIn(session.Stamps, run) < least:
		c.report(run, "it completed, but its turn is lost from %v", session.Stamps)
	case end.Status == Completed && !startsWith(session.Stamps, end.Reply.Stamps):
		c.report(run, "it completed with the state %v, but its commit is lost from %v", end.Reply.Stamps, session.Stamps)
	}
	if fact := session.Facts[run.ID]; end.Status == Completed && fact != LateFact {
		c.report(run, "its last write of a fact was undone, and left %q", fact)
	}
}

func startsWith(whole, start []string) bool {
	return len(start) <= len(whole) && slices.Equal(whole[:len(start)], start)
}

// checkOrder leaves out the runs that were reset, since those may take their turn again.
func (c *checker) checkOrder() {
	type place struct {
		run   string
		index int
	}
	previous := map[string]place{}
	for _, run := range c.Runs {
		stamps := c.Sessions[run.Session].Stamps
		index := slices.IndexFunc(stamps, func(stamp string) bool { return runOf(stamp) == run.ID })
		if index < 0 || run.wasReset() {
			continue
		}
		if earlier := previous[run.Session]; index < earlier.index {
			c.report(run, "it was started after %s, but ran before it: %v", earlier.run, stamps)
		}
		previous[run.Session] = place{run.ID, index}
	}
}
