//go:build unix

package store

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// wire is a proxy on loopback whose connections can be slowed, or go silent for good.
type wire struct {
	address string
	// era goes up to silence each connection that is open.
	era      atomic.Int64
	accepted atomic.Int64
	// pause is waited before each piece is passed on.
	pause atomic.Int64
	// stall holds up all traffic while it is locked.
	stall sync.RWMutex
	// cue is text that starts a new era once it has been passed on to the server.
	cue atomic.Pointer[string]
}

func newWire(t *testing.T, to string) *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	w := &wire{address: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", to)
			if err != nil {
				_ = client.Close()
				continue
			}
			w.accepted.Add(1)
			era := w.era.Load()
			go w.carry(client, server, era)
			go w.carry(server, client, era)
		}
	}()
	return w
}

func (w *wire) carry(from, to net.Conn, era int64) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		time.Sleep(time.Duration(w.pause.Load()))
		if w.era.Load() != era {
			continue
		}
		if cue := w.cue.Load(); cue != nil && bytes.Contains(buffer[:n], []byte(*cue)) && w.cue.CompareAndSwap(cue, nil) {
			w.era.Add(1)
		}
		w.stall.RLock()
		_, err = to.Write(buffer[:n])
		w.stall.RUnlock()
		if err != nil {
			return
		}
	}
}
