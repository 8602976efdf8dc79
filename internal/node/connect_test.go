package node

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
)

// cutListener hangs up on everyone once it is cut, and tells of each who tries.
type cutListener struct {
	net.Listener
	cut   atomic.Bool
	first chan net.Conn
	tries chan struct{}
}

func (l *cutListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if !l.cut.Load() {
			l.first <- conn
			return conn, nil
		}
		_ = conn.Close()
		l.tries <- struct{}{}
	}
}

func TestACutServerIsDialledOften(t *testing.T) {
	const (
		tries = 14
		// With the SDK's own gaps, so many tries take about a minute.
		patience = 35 * time.Second
	)
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener := &cutListener{Listener: inner, first: make(chan net.Conn, 10), tries: make(chan struct{}, 1000)}
	server := grpc.NewServer()
	workflowservice.RegisterWorkflowServiceServer(server, workflowservice.UnimplementedWorkflowServiceServer{})
	defer server.Stop()
	go func() { _ = server.Serve(listener) }()
	c, err := Connect(t.Context(), Config{Home: t.TempDir(), Address: inner.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()

	listener.cut.Store(true)
	_ = (<-listener.first).Close()
	go func() { _, _ = c.Client.CheckHealth(t.Context(), &client.CheckHealthRequest{}) }() // an idle client might not dial
	deadline := time.After(patience)
	for made := range tries {
		select {
		case <-listener.tries:
		case <-deadline:
			t.Fatalf("the server was dialled only %d times", made)
		}
	}
}
