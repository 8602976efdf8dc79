package faultproxy

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

const (
	patience = time.Minute
	moment   = 50 * time.Millisecond
)

func proxyOfEcho(t *testing.T) *Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			}()
		}
	}()
	return New(t, listener.Addr().String())
}

func dial(t *testing.T, p *Proxy) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", p.Address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// send ignores a failure, since the read that follows shows it.
func send(conn net.Conn) net.Conn {
	_, _ = conn.Write([]byte("x"))
	return conn
}

func wantRead(t *testing.T, conn net.Conn, wait time.Duration, want string) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(wait))
	buffer := make([]byte, 1)
	_, err := conn.Read(buffer)
	got := string(buffer)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		got = "silence"
	case err != nil:
		got = "the end"
	}
	if got != want {
		t.Fatalf("read %s, want %s", got, want)
	}
}

func TestStallHoldsBytesUntilTheLastIsHealed(t *testing.T) {
	p := proxyOfEcho(t)
	old := dial(t, p)
	wantRead(t, send(old), patience, "x")
	healFirst := p.Stall()
	healSecond := p.Stall()
	fresh := dial(t, p)
	healFirst()
	wantRead(t, send(old), moment, "silence")
	wantRead(t, send(fresh), moment, "silence")
	healSecond()
	wantRead(t, old, patience, "x")
	wantRead(t, fresh, patience, "x")
}

func TestCutEndsOldAndNewConnections(t *testing.T) {
	p := proxyOfEcho(t)
	old := dial(t, p)
	wantRead(t, send(old), patience, "x")
	healStall := p.Stall()
	healCut := p.Cut()
	wantRead(t, send(old), patience, "the end")
	wantRead(t, send(dial(t, p)), patience, "the end")
	healStall()
	if p.Flowing() {
		t.Error("it claims to flow while it is cut")
	}
	healCut()
	wantRead(t, send(dial(t, p)), patience, "x")
}
