package machine

import (
	"cmp"
	"fmt"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	maxHTTPRetries = 100
	// maxRetryAfterMS is the longest Retry-After that is waited for. A server that asks for more is not asked again.
	maxRetryAfterMS = 3_600_000

	statusTooManyRequests = 429
	statusServerError     = 500
)

// httpRetries is the state of an http.* call that was given `retries:`.
type httpRetries struct {
	Allowed int `json:"allowed"`
	Made    int `json:"made,omitempty"`
	// Waiting is set while the task sleeps before its next attempt.
	Waiting bool `json:"waiting,omitempty"`
}

// httpOptions reads the arguments `retries:` and `full:`, which the IR holds only where a call gives one of them.
func httpOptions(given []value.Value) (retries httpRetries, full bool, err error) {
	if len(given) == 0 {
		return retries, false, nil
	}
	count := given[0]
	if !count.IsNull() && (count.Kind() != value.KindInt || count.Int() < 0 || count.Int() > maxHTTPRetries) {
		return retries, false, value.Errorf("argument", "retries must be an int from 0 to %d", maxHTTPRetries)
	}
	return httpRetries{Allowed: int(count.Int())}, given[1].Truthy(), nil
}

// backsOff puts t to sleep, and reports that it did, if the response is one after which the request is sent again.
func (c *workerCall) backsOff(m *Machine, t *task, result *effect.Result, response value.Value) bool {
	retries, status := &c.Retries, response.Get("status").Int()
	// After a 5xx the server may have acted, whereas a 429 says that it has not.
	mayRepeat := status == statusTooManyRequests || status >= statusServerError && !c.Call.NeverAgain
	if retries.Made >= retries.Allowed || !mayRepeat || result.RetryAfterMS > maxRetryAfterMS {
		return false
	}
	backoff := m.backoff(retries.Made)
	retries.Made++
	retries.Waiting = true
	summary := fmt.Sprintf("wait for retry %d of %d, after status %d from %s", retries.Made, retries.Allowed, status, c.Summary)
	m.sleep(t, summary, max(backoff, result.RetryAfterMS))
	return true
}

// noteAttempt has later attempts use the first one's idempotency key.
func (c *workerCall) noteAttempt(step int) {
	if c.Retries.Allowed > 0 {
		c.Call.KeyStep = cmp.Or(c.Call.KeyStep, step)
	}
}

// headersFirst gives a response as a model reads it. With sorted keys, the cut of a long body would take the headers too.
func headersFirst(response value.Value) (value.Value, error) {
	if _, given := response.Lookup("headers"); !given {
		return response, nil
	}
	text, err := value.OrderedJSON(response)
	return value.Str(string(text)), err
}
