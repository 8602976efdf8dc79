package nemesis

import (
	"fmt"
	"slices"
	"time"
)

// HandBackPatience is how long a call that one worker cannot make waits for another.
const HandBackPatience = 20 * time.Second

// Violation is a broken promise.
type Violation struct{ Run, Text string }

type checker struct {
	Log
	found []Violation
}

// Check gives every promise that the log shows to be broken.
func Check(log Log) []Violation {
	c := &checker{Log: log}
	for _, run := range log.Runs {
		c.checkEnds(run)
		c.checkPayments(run)
		c.checkBill(run)
		c.checkCommits(run)
	}
	c.checkOrder()
	c.checkKeys()
	return c.found
}

func (c *checker) report(run *Run, format string, args ...any) {
	c.found = append(c.found, Violation{run.ID, fmt.Sprintf(format, args...)})
}

func (c *checker) checkEnds(run *Run) {
	if run.lastEnd().Status == Open {
		c.report(run, "it never ended")
	}
	cancelAsked := false
	for i, life := range run.Lives {
		// A reset may keep an earlier request to cancel.
		cancelAsked = cancelAsked || life.CancelAsked
		end := life.End
		switch {
		case life.SaidCanceled && end.Status == Completed:
			c.report(run, "orch cancel called it canceled, but it completed")
		case end.Status == Canceled && !cancelAsked:
			c.report(run, "it was canceled, though nobody asked")
		case end.Status != Failed, end.Kind == "concurrency" && i > 0:
		case !end.ForLack:
			c.report(run, "it failed with %s: %s", end.Kind, end.Message)
		case c.unservedBefore(end.At) < HandBackPatience/2:
			c.report(run, "it failed because of the unequal worker while another was up: %s", end.Message)
		}
	}
}

// unservedBefore gives how much of a handed-back call's wait found no worker that could have taken it.
func (c *checker) unservedBefore(failure time.Duration) (total time.Duration) {
	for _, span := range c.Unserved {
		total += max(0, min(span.To, failure)-max(span.From, failure-HandBackPatience))
	}
	return total
}

func (c *checker) checkBill(run *Run) {
	budgeted := run.CallsOf(Budgeted)
	if total := tokens(run.Calls); total > c.MaxSpend {
		c.report(run, "it was billed %d tokens under a max_spend of %d", total, c.MaxSpend)
	}
	allowed, kept := c.Budget, budgeted
	for _, life := range run.Lives[1:] {
		kept = slices.DeleteFunc(slices.Clone(kept), func(call Call) bool { return call.At >= life.Point })
		// The last call before the point may have been in flight there, and is then sent again.
		allowed += c.Budget - tokens(kept[:max(0, len(kept)-1)])
	}
	if total := tokens(budgeted); total > allowed {
		c.report(run, "its budget block was billed %d tokens where %d were allowed", total, allowed)
	}
}

func tokens(calls []Call) (total int) {
	for _, call := range calls {
		total += call.Tokens
	}
	return total
}

// checkKeys wants one key for each write, however often it is tried. After a reset the steps are numbered anew.
func (c *checker) checkKeys() {
	writeOf := map[string]string{}
	keyOf := map[string]string{}
	for _, run := range c.Runs {
		if run.wasReset() {
			continue
		}
		for _, call := range slices.Concat(run.CallsOf(Note), run.CallsOf(Pay)) {
			write := fmt.Sprintf("%s of %s%s", call.Kind, run.ID, call.Order)
			switch {
			case call.Key == "":
				c.report(run, "the %s came with no key", write)
			case keyOf[write] != "" && keyOf[write] != call.Key:
				c.report(run, "the %s came with two keys", write)
			case writeOf[call.Key] != "" && writeOf[call.Key] != write:
				c.report(run, "the %s came with the key of the %s", write, writeOf[call.Key])
			}
			keyOf[write] = call.Key
			writeOf[call.Key] = write
		}
	}
}
