//go:build !noembed

package server

import (
	"fmt"
	"net"
	"strings"
	"time"

	uiserver "github.com/temporalio/ui-server/v2/server"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	uioptions "github.com/temporalio/ui-server/v2/server/server_options"

	"github.com/orchard/orchard/internal/node/embedded"
)

const usualUIPort = 8233

// ServeUI serves Temporal's web UI for the server at temporalAddr until stop is
// called. listenAddr must be on loopback, as the UI has no login; if it is empty,
// the UI takes port 8233, or any free port when that one is in use.
func ServeUI(temporalAddr, listenAddr string) (url string, stop func(), err error) {
	addr, err := freeUIAddress(listenAddr)
	if err != nil {
		return "", nil, fmt.Errorf("serve the Temporal UI: %w", err)
	}
	cfg := &uiconfig.Config{
		TemporalGRPCAddress: temporalAddr,
		Host:                addr.String()[:strings.LastIndexByte(addr.String(), ':')], // keeps IPv6 brackets
		Port:                addr.Port,
		EnableUI:            true,
		DefaultNamespace:    embedded.Namespace,
		DisableNewsFetch:    true,
		HideLogs:            true,
		CORS:                uiconfig.CORS{CookieInsecure: true}, // plain HTTP
	}
	if err := cfg.Validate(); err != nil {
		return "", nil, fmt.Errorf("serve the Temporal UI: %w", err)
	}
	ui := uiserver.NewServer(uioptions.WithConfigProvider(cfg))
	ended := make(chan error, 1)
	go func() { ended <- ui.Start() }()
	for {
		if conn, err := net.Dial("tcp", addr.String()); err == nil {
			_ = conn.Close()
			return "http://" + addr.String(), ui.Stop, nil
		}
		select {
		case err := <-ended:
			return "", nil, fmt.Errorf("serve the Temporal UI: %w", err)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// freeUIAddress tries the address first, since the UI ends the process if it cannot listen.
func freeUIAddress(requested string) (*net.TCPAddr, error) {
	l, err := listenForUI(requested)
	if err != nil {
		return nil, err
	}
	return l.Addr().(*net.TCPAddr), l.Close()
}

func listenForUI(requested string) (net.Listener, error) {
	if requested == "" {
		return listenPreferring(usualUIPort)
	}
	host, port, err := net.SplitHostPort(requested)
	if err != nil {
		return nil, err
	}
	if host == "" || host == "localhost" {
		host = loopback
	}
	if !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address, and the UI has no login", requested)
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}
