// Command dbos does the benchmark's jobs on DBOS Go, with its default settings for SQLite.
// It reads each job from standard input and answers on standard output, in a line of JSON.
package main

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
	"modernc.org/sqlite"
)

type job struct {
	Names     []string `json:"names"`
	BareSteps int      `json:"bare_steps"`
}

type reply struct {
	Answers  []string `json:"answers"`
	Settings string   `json:"settings"`
}

// synchronous is the setting of the connection that DBOS opened last.
var synchronous atomic.Value

func main() {
	sqlite.RegisterConnectionHook(readSynchronous)
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "reader", DatabaseURL: "sqlite:dbos.db", Logger: slog.Default()})
	check(err)
	dbos.RegisterWorkflow(ctx, delegate)
	dbos.RegisterWorkflow(ctx, bareSteps)
	check(dbos.Launch(ctx)) // This also takes up the runs that a kill cut off.

	jobs := json.NewDecoder(os.Stdin)
	for {
		var next job
		err := jobs.Decode(&next)
		if errors.Is(err, io.EOF) {
			return
		}
		check(err)
		answers := make([]string, len(next.Names))
		var runs sync.WaitGroup
		for i, name := range next.Names {
			runs.Go(func() { answers[i] = run(ctx, name, next.BareSteps) })
		}
		runs.Wait()
		check(json.NewEncoder(os.Stdout).Encode(reply{answers, fmt.Sprint("synchronous=", synchronous.Load())}))
	}
}

// run starts the run of this name, or joins it if it exists, and returns its answer.
func run(ctx dbos.Context, name string, steps int) string {
	var handle dbos.WorkflowHandle[string]
	var err error
	if steps > 0 {
		handle, err = dbos.RunWorkflow(ctx, bareSteps, steps, dbos.WithWorkflowID(name))
	} else {
		handle, err = dbos.RunWorkflow(ctx, delegate, name, dbos.WithWorkflowID(name))
	}
	check(err)
	answer, err := handle.GetResult()
	check(err)
	return answer
}

func readSynchronous(conn sqlite.ExecQuerierContext, _ string) error {
	rows, err := conn.QueryContext(context.Background(), "PRAGMA synchronous", nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	row := make([]driver.Value, 1)
	if err := rows.Next(row); err != nil {
		return err
	}
	synchronous.Store(row[0])
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
