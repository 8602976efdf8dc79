package store

import (
	"context"
	"crypto/tls"
	"database/sql"
	"net"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// countedConn counts the bytes that pass, which tells a large transfer from a silent connection.
type countedConn struct {
	net.Conn
	bytes atomic.Int64
}

func counting(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &countedConn{Conn: conn}, nil
	}
}

func (c *countedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.bytes.Add(int64(n))
	return n, err
}

func (c *countedConn) Write(data []byte) (written int, err error) {
	const pieceSize = 64 << 10 // one write of a large blob would show no progress until its end
	for piece := range slices.Chunk(data, pieceSize) {
		n, err := c.Conn.Write(piece)
		c.bytes.Add(int64(n))
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// postgresTraffic is for a connection that was dialled through counting.
func postgresTraffic(conn *sql.Conn) func() int64 {
	var socket net.Conn
	_ = conn.Raw(func(driverConn any) error { // it fails only if conn is closed
		socket = driverConn.(*stdlib.Conn).Conn().PgConn().Conn()
		return nil
	})
	if secured, ok := socket.(*tls.Conn); ok {
		socket = secured.NetConn()
	}
	if counted, ok := socket.(*countedConn); ok {
		return counted.bytes.Load
	}
	return noTraffic(conn)
}

// noTraffic makes the silence a deadline for the whole of an attempt.
func noTraffic(*sql.Conn) func() int64 { return func() int64 { return 0 } }
