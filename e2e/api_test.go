//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/testkit/filetest"
)

const tillRuns = "/v1/agents/Till/runs"

func TestSmokeAPIServesRuns(t *testing.T) {
	t.Parallel()
	p := tillProject(t)
	server, _ := p.serveAPI()
	token := p.createToken("manager", "approve", "")
	for name, test := range map[string]func(*project, apiClient){
		"a run is what status prints":      runIsWhatStatusPrints,
		"arguments arrive unchanged":       argumentsArriveUnchanged,
		"letters reach a run":              lettersReachARun,
		"bad requests start nothing":       badRequestsStartNothing,
		"pages hold each run once":         pagesHoldEachRunOnce,
		"a busy session queues or rejects": busySessionQueuesOrRejects,
	} {
		t.Run(name, func(t *testing.T) { test(p.neighbour(t, nil), apiClient{t, server.url, token}) })
	}
	shop := p.createToken("shop", "run", "shop")
	t.Run("a question may be declined twice", func(t *testing.T) { questionMayBeDeclinedTwice(apiClient{t, server.url, shop}) })
	t.Run("refusals use a tenant's names", func(t *testing.T) { refusalsUseATenantsNames(apiClient{t, server.url, shop}) })
}

func questionMayBeDeclinedTwice(c apiClient) {
	c.post(tillRuns, `{"id": "declined", "skill": "question", "args": {"note": "please"}}`).want(http.StatusCreated)
	answer := "/v1/runs/declined/requests/" + c.awaitRequest("declined")
	c.post(answer, `{"approve": false}`).want(http.StatusOK, `"changed":true`)
	c.get("/v1/runs/declined?wait=1m").want(http.StatusOK)
	c.post(answer, `{"approve": false}`).want(http.StatusOK, `"changed":false`)
	c.post(answer, `{"approve": true}`).want(http.StatusForbidden)
}

func refusalsUseATenantsNames(c apiClient) {
	c.post(tillRuns, `{"id": "named", "message": "hi", "session": "chat"}`).want(http.StatusCreated)
	request := c.awaitRequest("named")
	c.post(tillRuns, `{"message": "hi", "session": "chat", "when_busy": "reject"}`).want(http.StatusConflict, `session \"chat\" is busy: run named `)
	c.post("/v1/runs/named/requests/"+request, `{"value": 1}`).want(http.StatusUnprocessableEntity, "to run named:")
	c.post("/v1/runs/named/requests/none", `{"value": 1}`).want(http.StatusNotFound, "run named has no open request", "its status lists")
	c.post("/v1/runs/named/cancel", "").want(http.StatusOK)
	c.post("/v1/runs/named/stop", "").want(http.StatusConflict, "run named has ended")
}

func runIsWhatStatusPrints(p *project, c apiClient) {
	const id = "mail/1 <ü>?"
	path := "/v1/runs/" + url.PathEscape(id)
	order := fmt.Sprintf(`{"id": %q, "message": %q, "session": null, "args": null}`, id, strings.Repeat("long ", 100))
	c.post(tillRuns, order).want(http.StatusCreated)
	c.post(tillRuns, order).want(http.StatusOK)
	request := c.awaitRequest(id)
	document := readAPIDocument(c)
	wantAsPrinted := func(got apiReply) {
		document.wantTrue("GET /v1/runs/{id}", got)
		if printed := p.orch("status", id, "--json"); !reflect.DeepEqual(decodeReply[any](got), decode[any](printed)) {
			c.t.Errorf("%s\ndiffers from %s", got, printed)
		}
	}
	wantAsPrinted(c.get(path+"?wait=50ms").want(http.StatusOK, `"waiting"`))
	c.post(path+"/requests/"+request, `{"approve": true, "set": {"amount": "$20"}}`).want(http.StatusOK, `"by":"manager"`, `"changed":true`)
	wantAsPrinted(c.get(path+"?wait=1m").want(http.StatusOK, `"completed"`, "paid $20"))
	c.post(path+"/requests/"+request, `{"approve": true, "set": {"amount": "$20"}}`).want(http.StatusOK, `"changed":false`)
	c.post(path+"/requests/"+request, `{"approve": false}`).want(http.StatusConflict, "already answered")
	c.post(path+"/stop", "").want(http.StatusConflict, "has ended")
	c.post(path+"/retry", "").want(http.StatusConflict, "cannot be retried")
}

func argumentsArriveUnchanged(_ *project, c apiClient) {
	c.post(tillRuns+"?wait=1m", `{"skill": "exact", "args": {"count": 9007199254740993, "price": 90071992.547409}}`).
		want(http.StatusCreated, `"9007199254740993 at $90071992.547409"`)
	scan := base64.StdEncoding.EncodeToString(filetest.PNG(31, 7, "scan"))
	c.post(tillRuns+"?wait=1m", `{"skill": "measure", "files": [{"name": "a.png", "data": "`+scan+`"}]}`).want(http.StatusCreated, "a.png is 31 wide")
	if agents := c.get("/v1/agents").want(http.StatusOK, `"exact"`, `"input_schema"`); strings.Contains(agents.body, "hidden") {
		c.t.Errorf("a skill that is not exposed is in %s", agents)
	}
}

func lettersReachARun(_ *project, c apiClient) {
	c.post(tillRuns, `{"id": "asks", "skill": "question", "args": {"note": "please"}}`).want(http.StatusCreated)
	answer := "/v1/runs/asks/requests/" + c.awaitRequest("asks")
	c.post(answer, `{"value": "many"}`).want(http.StatusUnprocessableEntity, "nothing was sent")
	c.post(answer, `{"value": 1, "approve": true}`).want(http.StatusUnprocessableEntity, "either")
	c.post(answer, `{"value": 1, "by": "support"}`).want(http.StatusUnprocessableEntity, "body.by")
	c.post("/v1/runs/asks/requests/none", `{"value": 1}`).want(http.StatusNotFound)
	c.post(answer, `{"value": 9007199254740993}`).want(http.StatusOK)
	c.get("/v1/runs/asks?wait=1m").want(http.StatusOK, `"result":9007199254740993`)

	c.post(tillRuns, `{"id": "receives", "skill": "payment"}`).want(http.StatusCreated)
	c.post("/v1/runs/receives/events/payment", `{"value": "$4.50", "id": "evt-1"}`).want(http.StatusOK, `"id":"evt-1"`)
	c.get("/v1/runs/receives?wait=1m").want(http.StatusOK, `"completed"`, "4.50")

	c.post(tillRuns, `{"id": "steered", "message": "hi"}`).want(http.StatusCreated)
	answer = "/v1/runs/steered/requests/" + c.awaitRequest("steered")
	c.post("/v1/runs/steered/steer", `{"text": "Say sorry."}`).want(http.StatusOK)
	c.post(answer, `{"approve": false, "reason": "too much"}`).want(http.StatusOK)
	c.get("/v1/runs/steered?wait=1m").want(http.StatusOK, "Heard: ", "Say sorry.")

	c.post(tillRuns, `{"id": "stopped", "message": "hi"}`).want(http.StatusCreated)
	c.awaitRequest("stopped")
	c.post("/v1/runs/stopped/stop", "").want(http.StatusOK)
	c.get("/v1/runs/stopped?wait=1m").want(http.StatusOK, `"stopped_by":"stop"`)
}

func badRequestsStartNothing(_ *project, c apiClient) {
	const unfit = http.StatusUnprocessableEntity
	for _, bad := range []struct {
		fields string
		status int
		says   string
	}{
		{`"message": "hi", "options": {"trusted": true}`, unfit, "body.options"},
		{`"Message": "hi"`, unfit, "body.Message"},
		{`"message": "hi", "skill": "payment"`, unfit, "not both"},
		{`"message": "hi", "when_busy": "later"`, unfit, "when_busy"},
		{`"skill": "exact", "args": [1]`, unfit, "body.args"},
		{`"skill": "exact", "args": {"count": "many", "price": 1}`, unfit, "count"},
		{`"message": "hi", "tenant": ""`, unfit, "body.tenant"},
		{`"skill": "hidden"`, unfit, "hidden"},
		{`"skill": "measure", "files": [{"name": "a.png", "data": "?"}]`, unfit, "base64"},
		{`"message": `, http.StatusBadRequest, "invalid character"},
		{"\"message\": \"\xff\"", http.StatusBadRequest, "UTF-8"},
	} {
		c.post(tillRuns, `{"id": "bad", `+bad.fields+`}`).want(bad.status, bad.says)
	}
	const good = `{"id": "bad", "message": "hi"}`
	c.post(tillRuns+"?wait=1h", good).want(unfit, "at most 5m")
	c.post(tillRuns+"?wiat=1s", good).want(unfit, "query.wiat")
	c.post(tillRuns, `{"id": "..", "message": "hi"}`).want(unfit, "no URL")
	c.post("/v1/agents/Nobody/runs", good).want(http.StatusNotFound, "Nobody")
	c.call(http.MethodPost, tillRuns, good, "Content-Type", "text/plain").want(http.StatusUnsupportedMediaType)
	c.get(tillRuns).want(http.StatusMethodNotAllowed, `"status":405`, "POST")
	c.get("/v2/runs").want(http.StatusNotFound, `"status":404`)
	c.get("/v1/runs?after=nonsense").want(unfit, "cursor")
	c.get("/v1/runs?tenant=").want(unfit, "query.tenant")
	c.get("/v1/runs/bad").want(http.StatusNotFound)
	if echo := c.post(tillRuns, `{"x": "`+strings.Repeat("x", 1<<20)+`"}`).want(unfit); len(echo.body) > 1000 {
		c.t.Errorf("a refusal has %d bytes", len(echo.body))
	}
}

func pagesHoldEachRunOnce(_ *project, c apiClient) {
	var want []string
	for i := range 5 {
		c.post(tillRuns+"?wait=1m", fmt.Sprintf(`{"id": "p%d", "tenant": "paged", "skill": "exact", "args": {"count": 1, "price": 1}}`, i)).want(http.StatusCreated)
		want = append(want, fmt.Sprint("@paged:p", i))
	}
	eventually(c.t, "the whole list", func() bool { // The server's list lags behind.
		var got []string
		for after, more := "", true; more; more = after != "" {
			page := decodeReply[struct {
				Runs []report
				Next string
			}](c.get("/v1/runs?tenant=paged&status=completed&agent=Till.exact&limit=2&after=" + after).want(http.StatusOK))
			if len(page.Runs) > 2 {
				c.t.Fatalf("a page has %d runs", len(page.Runs))
			}
			for _, run := range page.Runs {
				got = append(got, run.ID)
			}
			after = page.Next
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
	c.get("/v1/runs?tenant=paged&open=true").want(http.StatusOK, `"runs":[]`)
}

func busySessionQueuesOrRejects(_ *project, c apiClient) {
	c.post(tillRuns, `{"id": "first", "message": "hi", "session": "busy"}`).want(http.StatusCreated)
	c.awaitRequest("first")
	c.post(tillRuns, `{"message": "hi", "session": "busy", "when_busy": "reject"}`).want(http.StatusConflict, "is busy")
	c.post(tillRuns, `{"message": "hi", "session": "busy", "when_busy": "steer"}`).want(http.StatusOK, `"id":"first"`)
	c.post(tillRuns, `{"id": "second", "message": "hi", "session": "busy"}`).want(http.StatusCreated)
	eventually(c.t, "the line", func() bool { return decodeReply[report](c.get("/v1/runs/second")).Holder == "first" })
	c.post("/v1/runs/first/cancel", "").want(http.StatusOK)
	c.awaitRequest("second")
}
