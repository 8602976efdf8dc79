package command

import (
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/node/telemetry"
)

// operationFlags are what an operator tunes on a fleet worker.
type operationFlags struct {
	maxActivities, maxWorkflowTasks int
	rateLimits                      []string
	listen, logFormat, logLevel     string
}

func (f *operationFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.maxActivities, "max-activities", 1000, "the `number` of model and tool calls that may run at once, for each of the worker's two queues")
	flags.IntVar(&f.maxWorkflowTasks, "max-workflow-tasks", 1000, "the `number` of runs that may compute at once; at least 2")
	flags.StringSliceVar(&f.rateLimits, "rate-limit", nil, "`PROVIDER=N` sends that provider at most N model calls a minute from this worker")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:0", "the `[host:]port` of /healthz, /readyz and /metrics; loopback without a host, and any free port for 0")
	flags.StringVar(&f.logFormat, "log-format", "text", "the log's `format`: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "the lowest `level` logged: debug, info, warn or error")
}

// operations is what the flags ask for.
type operations struct {
	listen            string
	rateLimits        map[string]*rate.Limiter
	logger, sdkLogger *slog.Logger
}

func (f *operationFlags) parse(log io.Writer) (o operations, err error) {
	var level slog.Level
	switch {
	case f.maxActivities < 1:
		return o, usagef("--max-activities must be at least 1")
	case f.maxWorkflowTasks < 2: // the SDK needs one for the runs that it has in memory, and one for the rest
		return o, usagef("--max-workflow-tasks must be at least 2")
	case f.logFormat != "text" && f.logFormat != "json":
		return o, usagef("--log-format is text or json, not %q", f.logFormat)
	case level.UnmarshalText([]byte(f.logLevel)) != nil:
		return o, usagef("--log-level is debug, info, warn or error, not %q", f.logLevel)
	}
	o.logger, o.sdkLogger = f.newLogger(log, level), f.newLogger(log, max(level, slog.LevelWarn))
	if level < slog.LevelInfo {
		o.sdkLogger = o.logger
	}
	if o.listen, err = telemetry.ListenAddress(f.listen); err != nil {
		return o, usagef("--listen: %w", err)
	}
	o.rateLimits, err = parseRateLimits(f.rateLimits)
	return o, err
}

func (f *operationFlags) newLogger(log io.Writer, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if f.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(log, options))
	}
	return slog.New(slog.NewTextHandler(log, options))
}

func parseRateLimits(given []string) (map[string]*rate.Limiter, error) {
	known := providersByNeed()
	limits := map[string]*rate.Limiter{}
	for _, text := range given {
		name, count, _ := strings.Cut(text, "=")
		perMinute, err := strconv.Atoi(count)
		switch {
		case err != nil || perMinute < 1:
			return nil, usagef("--rate-limit takes PROVIDER=N, where N is 1 or more calls a minute, not %q", text)
		case !slices.Contains(known, name):
			return nil, usagef("--rate-limit: unknown provider %q; the providers are %s", name, strings.Join(known, ", "))
		case limits[name] != nil:
			return nil, usagef("--rate-limit names %s twice", name)
		}
		// No burst, or some minute would see more than its share.
		limits[name] = rate.NewLimiter(rate.Every(time.Minute/time.Duration(perMinute)), 1)
	}
	return limits, nil
}

// providersByNeed lists first the providers that take a key, as they are the ones that limit rates.
func providersByNeed() []string {
	var keyed, others []string
	for _, p := range ir.Providers {
		if p.KeyVariable != "" {
			keyed = append(keyed, p.Name)
		} else {
			others = append(others, p.Name)
		}
	}
	return append(keyed, others...)
}
