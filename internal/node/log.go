package node

import (
	"log/slog"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

// LogHooks log what runs have to tell an operator.
func LogHooks(logger *slog.Logger) contract.Hooks {
	return contract.Hooks{
		Record: func(run string, record effect.Record) {
			switch record.Kind {
			case "emit":
				logger.Info("emit", "run", run, "text", record.Text)
			case "warning":
				logger.Warn(record.Text, "run", run, "at", record.At)
			}
		},
		Asked: func(run string, request effect.Approval) {
			logger.Info("waiting for approval", "run", run, "request", request.ID, "kind", request.Kind)
		},
		Failed: func(run, kind, at, message string) {
			logger.Warn("run failed", "run", run, "kind", kind, "at", at, "error", message)
		},
	}
}
