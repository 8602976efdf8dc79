package telemetry

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/sdk/client"
)

// sdkLabels are the tags kept. The SDK gives one metric different tags at different
// times, which Prometheus forbids, so each metric has them all; an empty one counts as absent.
var sdkLabels = [...]string{
	"namespace", "task_queue", "worker_type", "poller_type", "workflow_type", "activity_type",
	"operation", "status_code", "failure_reason", "cause",
}

const sdkHelp = "A metric of Temporal's Go SDK."

// SDK gives the handler for the metrics of Temporal's client and workers.
func (t *Telemetry) SDK() client.MetricsHandler {
	return sdkHandler{telemetry: t, vectors: &sync.Map{}}
}

type sdkHandler struct {
	telemetry *Telemetry
	vectors   *sync.Map // by name
	values    [len(sdkLabels)]string
}

func (h sdkHandler) WithTags(tags map[string]string) client.MetricsHandler {
	for name, text := range tags {
		if name == "activity_type" {
			text, _, _ = strings.Cut(text, " ") // A record's type goes on after its kind, with text that is no label.
		}
		if i := slices.Index(sdkLabels[:], name); i >= 0 {
			h.values[i] = h.telemetry.labels.admit(name, text)
		}
	}
	return h
}

func vector[V prometheus.Collector](h sdkHandler, name string, create func() V) V {
	known, _ := h.vectors.Load(name)
	if v, ok := known.(V); ok {
		return v
	}
	v := create()
	if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](h.telemetry.registry.Register(v)); ok {
		if first, ok := taken.ExistingCollector.(V); ok {
			v = first
		}
	}
	h.vectors.Store(name, v)
	return v
}

func (h sdkHandler) Counter(name string) client.MetricsCounter {
	name += "_total"
	return sdkCounter{vector(h, name, func() *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: sdkHelp}, sdkLabels[:])
	}).WithLabelValues(h.values[:]...)}
}

func (h sdkHandler) Gauge(name string) client.MetricsGauge {
	return sdkGauge{vector(h, name, func() *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: sdkHelp}, sdkLabels[:])
	}).WithLabelValues(h.values[:]...)}
}

func (h sdkHandler) Timer(name string) client.MetricsTimer {
	name += "_seconds"
	return sdkTimer{vector(h, name, func() *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: sdkHelp, Buckets: secondsBuckets}, sdkLabels[:])
	}).WithLabelValues(h.values[:]...)}
}

type (
	sdkCounter struct{ counter prometheus.Counter }
	sdkGauge   struct{ gauge prometheus.Gauge }
	sdkTimer   struct{ histogram prometheus.Observer }
)

func (c sdkCounter) Inc(by int64)            { c.counter.Add(float64(max(by, 0))) }
func (g sdkGauge) Update(to float64)         { g.gauge.Set(to) }
func (t sdkTimer) Record(took time.Duration) { t.histogram.Observe(took.Seconds()) }
