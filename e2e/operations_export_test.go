//go:build unix

package e2e

import (
	"bytes"
	"context"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/node/embedded"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// spanCollector keeps what it is sent by OTLP.
type spanCollector struct {
	collectorpb.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []*tracepb.Span
}

func (c *spanCollector) Export(_ context.Context, r *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range r.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			c.spans = append(c.spans, scope.GetSpans()...)
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func TestOperationsMetricsAndSpans(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	collector, otlp := &spanCollector{}, grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(otlp, collector)
	go func() { _ = otlp.Serve(listener) }()
	t.Cleanup(otlp.Stop)
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Index == 0 {
			return modeltest.Error(http.StatusTooManyRequests, "private trouble")
		}
		return modeltest.Reply{Text: "private reply", Usage: policy.Tokens{Input: 100, Output: 50}}
	})
	p := newProject(t, files{"main.orch": "agent Writer {\n" + modelBlock(model) + `
    use files
    on message(text: str) -> str {
        let said = gen text
        write_file("private.txt", said)
        return said
    }
}
`}).with("OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String())
	worker, server := p.workerAndClient("--agents", ".")
	startOnQueue(t, server, "traced", "Writer", "private prompt")
	wantOutcome(t, server, "traced", "private reply")

	worker.awaitMetric(1, "orchard_runs_total", `agent="Writer"`, `outcome="ok"`)
	worker.awaitMetric(2, "orchard_model_calls_total", `provider="openai"`, `model="scripted"`)
	worker.awaitMetric(1, "orchard_model_faults_total", `reason="429"`)
	worker.awaitMetric(100, "orchard_model_tokens_total", `type="input"`)
	worker.awaitMetric(0.00015, "orchard_spend_dollars_total")
	worker.awaitMetric(1, "orchard_tool_calls_total", `tool="write_file"`, `outcome="ok"`)
	worker.awaitMetric(2, "orchard_model_call_duration_seconds_count")
	worker.awaitMetric(1, "temporal_workflow_completed_total")
	_, exported := worker.probe("/metrics")
	worker.signal(syscall.SIGTERM).wait().wantCode(0)

	collector.mu.Lock()
	defer collector.mu.Unlock()
	var names []string
	for _, span := range collector.spans {
		names, exported = append(names, span.GetName()), exported+span.String()
	}
	if !slices.Equal(names, []string{"chat scripted", "chat scripted", "execute_tool write_file", "invoke_agent Writer"}) {
		t.Fatalf("the spans are %q", names)
	}
	root := collector.spans[3]
	for i, span := range collector.spans[:3] {
		failed := span.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR
		if !bytes.Equal(span.GetTraceId(), root.GetTraceId()) || !bytes.Equal(span.GetParentSpanId(), root.GetSpanId()) || failed != (i == 0) {
			t.Errorf("%v\nis wrong under %v", span, root)
		}
	}
	if !strings.Contains(exported, "gen_ai.usage.input_tokens") || strings.Contains(exported, "private") || strings.Contains(exported, "test-key") {
		t.Errorf("the spans are %v", collector.spans)
	}
}

func TestOperationsOverTLSWithAnAPIKey(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": greeter})
	_, server := p.workerAndClient("--task-queue", "orchard-unused") // it keeps the server up
	lease, err := embedded.Attach(t.Context(), p.home)
	must(t, err)
	t.Cleanup(func() { _ = lease.Close() })
	proxy, transport := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: lease.Address()}), &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	proxy.Transport = transport
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer right-key" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	front.EnableHTTP2 = true
	front.StartTLS()
	t.Cleanup(front.Close)
	p.write(files{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))})

	remote := p.with("TEMPORAL_ADDRESS=" + front.Listener.Addr().String())
	remote.with("TEMPORAL_API_KEY=right-key").orch("worker").wantError(1, "certificate")
	remote = remote.with("TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + p.path("ca.pem"))
	remote.with("TEMPORAL_API_KEY=wrong-key").orch("worker").wantError(1, "401")
	worker := remote.with("TEMPORAL_API_KEY=right-key").start("worker", "--agents", ".", "--log-level", "debug")
	worker.says("worker started")
	startOnQueue(t, server, "secure", "Greeter", "TLS")
	wantOutcome(t, server, "secure", "Hello, TLS!")
	if status, body := worker.probe("/readyz"); status != http.StatusOK || strings.Contains(worker.stderr.String(), "right-key") {
		t.Errorf("/readyz gave %d %s, and the log is %s", status, body, worker.stderr.String())
	}
}
