package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	postgresConnections = 10
	postgresWriters     = 8 // writers that wait for a row leave connections for readers
	// postgresSilence is twice the longest stall that should cost nothing.
	postgresSilence = 10 * time.Second
	// postgresPatience is how long an open store waits for a server that has gone away.
	postgresPatience = 15 * time.Second
)

func openPostgres(ctx context.Context, address string) (*Store, error) {
	config, err := parsePostgresURL(address)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, postgresSilence)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "orch")
	config.DialFunc = counting(config.DialFunc)
	// A pooler may give each transaction another session, so no statement is prepared by name.
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	// The pool's own ping could not be watched for silence, and a dead connection only costs a retry.
	db := stdlib.OpenDB(*config, stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return false }))
	db.SetConnMaxIdleTime(5 * time.Minute)

	name := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
	s, err := start(ctx, db, dialect{
		types:      strings.NewReplacer("BYTES", "BYTEA", "SERIAL_KEY", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
		hasMeta:    `SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'meta'`,
		lockSchema: `SELECT pg_advisory_xact_lock(x'6f726368617264'::bigint)`, // "orchard"
		lockKey:    `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`,
		lockBlobs:  `LOCK TABLE blobs IN EXCLUSIVE MODE`,
		lockBars:   `LOCK TABLE bars IN ACCESS EXCLUSIVE MODE`,
		isolation:  sql.LevelReadCommitted, // whatever the server's default
		// Without this, a transaction whose connection went silent would hold its rows for hours.
		afterBegin:  `SET LOCAL idle_in_transaction_session_timeout = '15s'`,
		connections: postgresConnections,
		writers:     postgresWriters,
		silence:     postgresSilence,
		traffic:     postgresTraffic,
		passing:     passingInPostgres,
		explain:     func(err error) error { return explainPostgres(name, err) },
	})
	if err != nil {
		return nil, err
	}
	s.patience = postgresPatience // only now, so that a wrong address fails at once
	return s, nil
}

// parsePostgresURL never repeats the URL, which may hold a password.
func parsePostgresURL(address string) (*pgx.ConnConfig, error) {
	if !strings.HasPrefix(address, "postgres://") && !strings.HasPrefix(address, "postgresql://") {
		return nil, errors.New("ORCH_STORE must be a postgres:// URL, or empty for SQLite in ORCH_HOME")
	}
	if parsed, err := url.Parse(address); err != nil || passwordSpills(parsed) {
		return nil, errors.New("ORCH_STORE is not a valid URL; percent-encode any of @ / ? # % and spaces in its password")
	}
	config, err := pgx.ParseConfig(address)
	if invalid, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		invalid.ConnString = "ORCH_STORE"
	}
	return config, err
}

// passwordSpills reports whether a part of the password was read as a host or a database, which errors name.
func passwordSpills(u *url.URL) bool {
	for setting := range strings.SplitSeq(u.RawQuery, "&") {
		if name, _, _ := strings.Cut(setting, "="); strings.Contains(name, "@") {
			return true
		}
	}
	return u.Fragment != "" || strings.Contains(u.EscapedPath(), "@")
}

func passingInPostgres(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch refusal.Code {
		case "57P01", "57P02", "57P03", // shutting down, crashed, starting up
			"25P03",          // we were idle in the transaction for too long
			"53300",          // too many connections
			"40001", "40P01": // lost to another transaction
			return true
		}
		return strings.HasPrefix(refusal.Code, "08") // the connection failed
	}
	return errors.As(err, new(*pgconn.ConnectError)) || errors.As(err, new(net.Error)) || pgconn.SafeToRetry(err) ||
		errors.Is(err, errSilent) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

func explainPostgres(name string, err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fmt.Errorf("the PostgreSQL store at %s: %w", name, refusal)
	}
	if !errors.As(err, new(*pgconn.ConnectError)) {
		return fmt.Errorf("the PostgreSQL store at %s: %w", name, err)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		err = network // pgx repeats it for each TLS mode that it tried
	}
	return fmt.Errorf("cannot reach the PostgreSQL store at %s: %w", name, err)
}
