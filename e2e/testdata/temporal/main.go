// Command temporal is a Temporal server on PostgreSQL, for tests.
//
//	temporal DEFAULT_URL VISIBILITY_URL FRONTEND HISTORY MATCHING WORKER
//
// The URLs are of two databases, which it sets up if they are empty. The rest are loopback addresses.
package main

import (
	"context"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	dc "go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/postgresql"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/schema"
	versions "go.temporal.io/server/schema/postgresql/v12"
	"go.temporal.io/server/temporal"
)

func main() {
	const name = "active"
	frontend := os.Args[3]
	settings := &config.Config{
		Global: config.Global{Membership: config.Membership{BroadcastAddress: "127.0.0.1"}},
		Persistence: config.Persistence{
			DefaultStore: "default", VisibilityStore: "visibility", NumHistoryShards: 4,
			DataStores: map[string]config.DataStore{
				"default":    database(os.Args[1], "temporal", versions.Version),
				"visibility": database(os.Args[2], "visibility", versions.VisibilityVersion),
			},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10, MasterClusterName: name, CurrentClusterName: name,
			ClusterInformation: map[string]cluster.ClusterInformation{name: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend}},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: frontend},
		Services:            map[string]config.Service{},
	}
	hosts := map[primitives.ServiceName]static.Hosts{}
	for i, service := range []primitives.ServiceName{primitives.FrontendService, primitives.HistoryService, primitives.MatchingService, primitives.WorkerService} {
		address := netip.MustParseAddrPort(os.Args[3+i])
		hosts[service] = static.SingleLocalHost(address.String())
		settings.Services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: int(address.Port()), BindOnIP: address.Addr().String()}}
	}
	server, err := temporal.NewServer(
		temporal.WithConfig(settings), temporal.ForServices(temporal.DefaultServices), temporal.WithStaticHosts(hosts),
		temporal.WithLogger(log.NewZapLogger(log.BuildZapLogger(log.Config{Level: "fatal"}))),
		temporal.WithDynamicConfigClient(dc.StaticClient{
			dc.EnableServerVersionCheck.Key():            false, // it calls out
			dc.EnableActivityEagerExecution.Key():        true,
			dc.MatchingNumTaskqueueReadPartitions.Key():  1,
			dc.MatchingNumTaskqueueWritePartitions.Key(): 1,
			dc.TransferProcessorMaxPollRPS.Key():         1000,
			dc.TimerProcessorMaxTimeShift.Key():          50 * time.Millisecond,
		}),
		temporal.InterruptOn(temporal.InterruptCh()),
	)
	check(err)
	check(server.Start())
}

func database(address, kind, version string) config.DataStore {
	parsed, err := url.Parse(address)
	check(err)
	ctx, name := context.Background(), strings.TrimPrefix(parsed.Path, "/")
	conn, err := pgx.Connect(ctx, address)
	check(err)
	var empty bool
	check(conn.QueryRow(ctx, `SELECT to_regclass('schema_version') IS NULL`).Scan(&empty))
	if empty {
		tables, err := fs.ReadFile(schema.Assets(), "postgresql/v12/"+kind+"/schema.sql")
		check(err)
		_, err = conn.Exec(ctx, string(tables)+`; CREATE TABLE schema_version (version_partition INT, db_name TEXT, curr_version TEXT)`)
		check(err)
		_, err = conn.Exec(ctx, `INSERT INTO schema_version VALUES (0, $1, $2)`, name, version)
		check(err)
	}
	check(conn.Close(ctx))
	password, _ := parsed.User.Password()
	return config.DataStore{SQL: &config.SQL{
		PluginName: postgresql.PluginName, DatabaseName: name, ConnectAddr: parsed.Host, ConnectProtocol: "tcp",
		User: parsed.User.Username(), Password: password, MaxConns: 10, MaxIdleConns: 10,
	}}
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
