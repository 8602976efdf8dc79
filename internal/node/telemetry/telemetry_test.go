package telemetry

import (
	"log/slog"
	"strconv"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
)

func TestListenAddressIsLoopbackUnlessAHostIsGiven(t *testing.T) {
	for text, want := range map[string]string{
		"9090": "127.0.0.1:9090", ":0": "127.0.0.1:0", "0.0.0.0:80": "0.0.0.0:80", "[::1]:80": "[::1]:80",
		"": "", "localhost": "", ":65536": "", "::1": "", "http://localhost:80": "",
	} {
		if got, err := ListenAddress(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestExportOnlyWhenAsked(t *testing.T) {
	for _, c := range []struct {
		endpoint, exporter, disabled string
		want                         bool
	}{{"", "otlp", "", false}, {"set", "", "", true}, {"set", "none", "", false}, {"set", "", "TRUE", false}} {
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
		t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", c.endpoint)
		t.Setenv("OTEL_TRACES_EXPORTER", c.exporter)
		t.Setenv("OTEL_SDK_DISABLED", c.disabled)
		if exportAsked() != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}

func TestLabelValuesAreBounded(t *testing.T) {
	t.Setenv("OTEL_SDK_DISABLED", "true")
	telemetry, err := New(t.Context(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	sdk := telemetry.SDK()
	for i := range 3 * maxLabelValues {
		name := "\xff" + strconv.Itoa(i)
		telemetry.ToolCall(Step{Agent: "A"}, name, effect.Result{}, nil)
		sdk.WithTags(map[string]string{"workflow_type": name, "unheard_of": name}).Counter("temporal_test").Inc(1)
	}
	families, err := telemetry.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	series := map[string]int{}
	for _, family := range families {
		series[family.GetName()] = len(family.GetMetric())
	}
	for _, name := range []string{"orchard_tool_calls_total", "temporal_test_total"} {
		if series[name] != maxLabelValues+1 {
			t.Errorf("%s has %d series", name, series[name])
		}
	}
}
