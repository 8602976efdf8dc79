//go:build !noembed

package server

import (
	"time"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	dc "go.temporal.io/server/common/dynamicconfig"
)

const clusterName = "active"

func staticConfig(database string, ports servicePorts) *config.Config {
	const store = "sqlite"
	services := map[string]config.Service{}
	for service, port := range ports {
		services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: loopback}}
	}
	return &config.Config{
		Global: config.Global{Membership: config.Membership{MaxJoinDuration: 30 * time.Second, BroadcastAddress: loopback}},
		Persistence: config.Persistence{
			DefaultStore:     store,
			VisibilityStore:  store,
			NumHistoryShards: 1,
			DataStores:       map[string]config.DataStore{store: {SQL: durableSQL(database)}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: ports.frontend()},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		Services:            services,
		PublicClient:        config.PublicClient{HostPort: ports.frontend()},
	}
}

func dynamicConfig() dc.StaticClient {
	const unthrottled = 100_000
	return dc.StaticClient{
		dc.EnableServerVersionCheck.Key():     false, // it calls out
		dc.EnableActivityEagerExecution.Key(): true,

		// Latency of a step and of a timer.
		dc.TransferProcessorMaxPollRPS.Key():         1000,
		dc.VisibilityProcessorMaxPollRPS.Key():       1000,
		dc.TimerProcessorMaxTimeShift.Key():          50 * time.Millisecond,
		dc.MatchingNumTaskqueueReadPartitions.Key():  1,
		dc.MatchingNumTaskqueueWritePartitions.Key(): 1,

		// Each step leaves timeouts that come due with nothing to do. At this rate they are read several at a time.
		dc.TimerProcessorMaxPollRPS.Key(): 50,

		// Events go from one service to the next as they are stored, without being decoded at each.
		dc.SendRawHistoryBetweenInternalServices.Key(): true,

		// The default is 512 goroutines for each, and all of them would wait for one connection.
		dc.TransferProcessorSchedulerWorkerCount.Key():   128,
		dc.TimerProcessorSchedulerWorkerCount.Key():      32,
		dc.VisibilityProcessorSchedulerWorkerCount.Key(): 4,

		// Finished tasks are deleted only at these checkpoints. A server often lives
		// for less than the default 30 s, and each start would redo all earlier tasks.
		dc.TransferProcessorUpdateAckInterval.Key():   time.Second,
		dc.TimerProcessorUpdateAckInterval.Key():      time.Second,
		dc.VisibilityProcessorUpdateAckInterval.Key(): time.Second,

		// These protect tenants from each other, and here there is only one.
		dc.FrontendRPS.Key():                                         unthrottled,
		dc.FrontendMaxNamespaceRPSPerInstance.Key():                  unthrottled,
		dc.FrontendMaxNamespaceVisibilityRPSPerInstance.Key():        unthrottled,
		dc.FrontendMaxConcurrentLongRunningRequestsPerInstance.Key(): unthrottled,
		dc.FrontendPersistenceMaxQPS.Key():                           unthrottled,
		dc.HistoryRPS.Key():                                          unthrottled,
		dc.HistoryPersistenceMaxQPS.Key():                            unthrottled,
		dc.MatchingRPS.Key():                                         unthrottled,
		dc.MatchingPersistenceMaxQPS.Key():                           unthrottled,
		dc.SchedulerNamespaceStartWorkflowRPS.Key():                  1000.0,
		dc.WorkflowIdReuseMinimalInterval.Key():                      time.Duration(0),
	}
}
