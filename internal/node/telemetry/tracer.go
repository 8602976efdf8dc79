package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

const (
	scope = "github.com/orchard/orchard"
	// flushPatience keeps a collector that is down from holding up a worker's exit.
	flushPatience = 3 * time.Second
)

// otlpSetting reads a variable of the exporter, whose form for traces wins over the general one.
func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func exportAsked() bool {
	exporters := strings.ToLower(cmp.Or(os.Getenv("OTEL_TRACES_EXPORTER"), "otlp"))
	return otlpSetting("ENDPOINT") != "" && strings.Contains(exporters, "otlp") && !strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true")
}

func tracerFromEnv(ctx context.Context, logger *slog.Logger) (_ trace.Tracer, flush func(), _ error) {
	protocol := cmp.Or(otlpSetting("PROTOCOL"), "grpc")
	asked := exportAsked()
	if asked && protocol != "grpc" { // often set for a whole cluster, so it must not stop the worker
		logger.Warn("no spans are exported: the only OTLP protocol supported is grpc", "protocol", protocol)
	}
	if !asked || protocol != "grpc" {
		return noop.Tracer{}, func() {}, nil
	}
	warn := func(err error) {
		if err != nil {
			logger.Warn("exporting spans", "error", err)
		}
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	exporter, err := otlptracegrpc.New(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("setting up the export of spans: %w", err)
	}
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("orchard")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	warn(err) // what could be read is kept
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service), sdktrace.WithIDGenerator(runIDs{}))
	return provider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)), func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
		defer cancel()
		warn(provider.Shutdown(ctx))
	}, nil
}

// runIDs derives a trace's ID, and its root's, from the run. So all workers agree on them, with nothing in history.
type runIDs struct{}

type firstRunKey struct{}

func withRun(ctx context.Context, firstRunID string) context.Context {
	return context.WithValue(ctx, firstRunKey{}, firstRunID)
}

func (runIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	firstRunID, _ := ctx.Value(firstRunKey{}).(string)
	sum := sha256.Sum256([]byte(firstRunID))
	return trace.TraceID(sum[:16]), trace.SpanID(sum[16:24])
}

func (runIDs) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	_, _ = rand.Read(id[:]) // it never fails
	return id
}
