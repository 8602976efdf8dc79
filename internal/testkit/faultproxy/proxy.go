// Package faultproxy is a TCP proxy on loopback that a test can stall or cut.
package faultproxy

import (
	"net"
	"sync"
	"testing"
)

// Proxy forwards connections to one server, for as long as its test lasts.
// Faults may overlap, and bytes flow again once the last of them is healed.
type Proxy struct {
	Address string // host:port

	target  string
	serving sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	stalls  int
	cuts    int
	open    map[net.Conn]bool
}

// New starts a proxy in front of target, which is a host:port.
func New(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String(), target: target, open: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.serving.Go(func() { p.accept(listener) })
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.serving.Wait()
	})
	return p
}

// Stall holds back all bytes, of new connections too, and loses none of them.
func (p *Proxy) Stall() (heal func()) {
	p.change(func() { p.stalls++ })
	return sync.OnceFunc(func() { p.change(func() { p.stalls-- }) })
}

// Cut closes every connection, and each new one as it comes.
func (p *Proxy) Cut() (heal func()) {
	p.change(func() {
		p.cuts++
		for conn := range p.open {
			_ = conn.Close()
		}
		clear(p.open)
	})
	return sync.OnceFunc(func() { p.change(func() { p.cuts-- }) })
}

// Flowing reports whether no fault is in force.
func (p *Proxy) Flowing() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stalls == 0 && p.cuts == 0
}

func (p *Proxy) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	p.changed.Broadcast()
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		p.serving.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer p.drop(client)
	if !p.admit(client) {
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	p.serving.Go(func() {
		defer p.drop(server)
		p.forward(client, server)
	})
	p.forward(server, client)
}

func (p *Proxy) admit(client net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cuts == 0 {
		p.open[client] = true
	}
	return p.open[client]
}

func (p *Proxy) drop(conn net.Conn) {
	_ = conn.Close()
	p.change(func() { delete(p.open, conn) })
}

// forward copies until either side fails. A stall holds back the end of the stream as it does the bytes.
func (p *Proxy) forward(from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		size, readErr := from.Read(buffer)
		p.awaitFlow(from, to)
		_, writeErr := to.Write(buffer[:size])
		if readErr != nil || writeErr != nil {
			return
		}
	}
}

// awaitFlow returns early if the client, which is one of the two ends, has been cut off.
func (p *Proxy) awaitFlow(one, other net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.stalls > 0 && (p.open[one] || p.open[other]) {
		p.changed.Wait()
	}
}
