package activities

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/resident"
	"github.com/orchard/orchard/packs/skill"
)

func (j *job) residentRun() resident.Run {
	return resident.Run{WorkflowID: j.workflowID, FirstRunID: j.Run.Key[:max(0, strings.LastIndexByte(j.Run.Key, '-'))]}
}

func (j *job) useHost() effect.Result {
	if j.Affinity.Release {
		j.Residents.Release(j.residentRun())
	}
	return effect.Result{Queue: j.HostQueue}
}

// callOnHost runs a tool, unless what the run left with another worker is lost: that is told first, once.
func (j *job) callOnHost(ctx context.Context) (effect.Result, error) {
	host, keeper := j.Tool.Resource, j.Residents.ID
	resident := j.traits().Resident
	if !resident && j.copy != nil { // Any worker has the run's files.
		return j.callTool(ctx)
	}
	if !resident {
		keeper = j.place()
	}
	if j.Run.Keeper != "" && j.Run.Keeper != keeper && j.Tool.Tool != "" {
		return effect.Result{Keeper: keeper, Error: resetFailure(host, resident)}, nil
	}
	result, err := j.callTool(ctx)
	if tool, ok := j.Registry.Lookup(j.Tool.Pack, j.Tool.Tool); resident || (ok && tool.Traits()&(skill.Writes|skill.Unsafe) != 0) {
		result.Keeper = keeper
	}
	return result, err
}

// place tells apart the folders that workers run programs in, without putting a path in history.
func (j *job) place() string {
	machine, _ := os.Hostname() // without one, the folder alone must do
	if j.HostQueue == "" {
		machine = "" // `orch resume` runs where the data folder is, whatever the machine is called now
	}
	folder, _ := filepath.Abs(j.workdir)
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(machine+"\x00"+folder)))
}

func resetFailure(host string, resident bool) *effect.Failure {
	what := "the working folder was reset: files written earlier in this run may not be here"
	if alias, ok := strings.CutPrefix(host, effect.MCPResource); ok {
		what = "the MCP server " + alias + " was reset: it starts again without its state"
	} else if resident {
		what = "the " + host + " was reset: its page and cookies are gone"
	}
	detail, _ := json.Marshal(struct { // a string always encodes
		Reset string `json:"reset"`
	}{host})
	return &effect.Failure{Kind: "tool", Message: what + ", since the worker that had it was lost. This call was not made; later ones will be.", Detail: detail}
}
