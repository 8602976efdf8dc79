//go:build !noembed

package server

import (
	"fmt"
	"net"
	"os"
	"strconv"

	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/primitives"
)

const loopback = "127.0.0.1"

type servicePorts map[primitives.ServiceName]int

// choosePorts finds a free port for each service. The frontend gets the one noted
// in the file lastPort if it can, so that the UI and other tools outlast a restart.
func choosePorts(lastPort string) (servicePorts, error) {
	ports := servicePorts{}
	preferred := 0
	if text, err := os.ReadFile(lastPort); err == nil {
		preferred, _ = strconv.Atoi(string(text))
	}
	for _, service := range []primitives.ServiceName{
		primitives.FrontendService, primitives.HistoryService, primitives.MatchingService, primitives.WorkerService,
	} {
		l, err := listenPreferring(preferred)
		if err != nil {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
		defer func() { _ = l.Close() }() // held until all are chosen, so that they differ
		ports[service], preferred = portOf(l), 0
	}
	_ = os.WriteFile(lastPort, []byte(strconv.Itoa(ports[primitives.FrontendService])), 0o600) // only a preference
	return ports, nil
}

func (p servicePorts) frontend() string { return onLoopback(p[primitives.FrontendService]) }

// hosts replaces membership gossip, which after a restart waits for the dead server.
func (p servicePorts) hosts() map[primitives.ServiceName]static.Hosts {
	hosts := map[primitives.ServiceName]static.Hosts{}
	for service, port := range p {
		hosts[service] = static.SingleLocalHost(onLoopback(port))
	}
	return hosts
}

func listenPreferring(port int) (net.Listener, error) {
	if l, err := net.Listen("tcp", onLoopback(port)); err == nil {
		return l, nil
	}
	return net.Listen("tcp", onLoopback(0))
}

func portOf(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

func onLoopback(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
