package worker_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/orchard/orchard/worker"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	client, err := worker.Connect(ctx, worker.Config{Address: "localhost:7233"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	agent, err := client.Deploy(ctx, "greeter.orch")
	if err != nil {
		log.Fatal(err)
	}

	var serving sync.WaitGroup
	serving.Go(func() {
		if err := client.Serve(ctx, worker.ServeOptions{}); err != nil {
			log.Fatal(err)
		}
	})
	defer serving.Wait()
	defer stop()

	id, err := client.Start(ctx, worker.Request{Agent: agent, Text: "hi"})
	if err != nil {
		log.Fatal(err)
	}
	result, err := client.Wait(ctx, id)
	fmt.Println(string(result), err)
}
