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
	"github.com/orchard/orchard/internal/service"
)

// workerOptions are the flags of a fleet worker, most of which go straight into its spec.
type workerOptions struct {
	spec                        service.WorkerSpec
	agents, workdir             string
	rateLimits                  []string
	listen, logFormat, logLevel string
}

func (f *workerOptions) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.agents, "agents", "", "first deploy the versions in this `folder` that were never deployed")
	flags.StringVar(&f.workdir, "workdir", "", "the `folder` that programs' paths start from (default each file's own under --agents, or else the current one)")
	flags.DurationVar(&f.spec.Drain, "drain", 30*time.Second, "how long calls in flight may go on after a signal to stop")
	flags.BoolVar(&f.spec.AllowShell, "allow-shell", false, "let programs run commands, as far as their policy allows")
	flags.BoolVar(&f.spec.AllowMCP, "allow-mcp", false, "let programs use MCP servers, as far as their policy allows")
	flags.BoolVar(&f.spec.AllowLocalHTTP, "allow-local-http", false, "let programs that set allow_local_http reach loopback and private addresses")
	flags.StringSliceVar(&f.spec.AllowEnv, "allow-env", nil, "the `names` of the variables that programs may read; * allows all")
	flags.IntVar(&f.spec.MaxActivities, "max-activities", 1000, "the `number` of model and tool calls that may run at once, for each of the worker's two queues")
	flags.IntVar(&f.spec.MaxWorkflowTasks, "max-workflow-tasks", 1000, "the `number` of runs that may compute at once; at least 2")
	flags.StringSliceVar(&f.rateLimits, "rate-limit", nil, "`PROVIDER=N` sends that provider at most N model calls a minute from this worker")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:0", "the `[host:]port` of /healthz, /readyz and /metrics; loopback without a host, and any free port for 0")
	flags.StringVar(&f.logFormat, "log-format", "text", "the log's `format`: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "the lowest `level` logged: debug, info, warn or error")
}

// parse checks the flags, completes the spec, and gives the lowest level to log.
func (f *workerOptions) parse() (level slog.Level, err error) {
	switch {
	case f.spec.MaxActivities < 1:
		return level, usagef("--max-activities must be at least 1")
	case f.spec.MaxWorkflowTasks < 2: // the SDK needs one for the runs that it has in memory, and one for the rest
		return level, usagef("--max-workflow-tasks must be at least 2")
	case f.logFormat != "text" && f.logFormat != "json":
		return level, usagef("--log-format is text or json, not %q", f.logFormat)
	case level.UnmarshalText([]byte(f.logLevel)) != nil:
		return level, usagef("--log-level is debug, info, warn or error, not %q", f.logLevel)
	}
	if f.listen, err = telemetry.ListenAddress(f.listen); err != nil {
		return level, usagef("--listen: %w", err)
	}
	f.spec.RateLimits, err = parseRateLimits(f.rateLimits)
	return level, err
}

func (f *workerOptions) newLogger(log io.Writer, level slog.Level) *slog.Logger {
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
