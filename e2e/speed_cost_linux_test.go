package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/node/embedded"
)

// cpuOf gives the time that processes have spent on a core so far, with that of their children that have ended.
func cpuOf(t testing.TB, pids ...int) (total time.Duration) {
	const (
		tick = 10 * time.Millisecond
		// Of the fields after the program's name, four from here are its user and system time, and those of its ended children.
		firstTime = 11
	)
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			continue // a child that has just ended
		}
		_, afterName, _ := strings.Cut(string(stat), ") ")
		for _, ticks := range integers(t, strings.Fields(afterName)[firstTime:firstTime+4]) {
			total += time.Duration(ticks) * tick
		}
	}
	return total
}

func integers(t testing.TB, fields []string) (all []int) {
	for _, field := range fields {
		n, err := strconv.Atoi(field)
		must(t, err)
		all = append(all, n)
	}
	return all
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// BenchmarkCost gives the CPU time of a step, which other work on the machine disturbs far less than it does the clock.
func BenchmarkCost(b *testing.B) {
	t := newTrack(b)
	server, _ := embedded.PID(t.home)
	measure := func(name string, worker, steps int, work func()) {
		b.Run(name, func(b *testing.B) {
			serverBefore, workerBefore := cpuOf(b, server), cpuOf(b, worker)
			for b.Loop() {
				work()
			}
			b.ReportMetric(milliseconds(cpuOf(b, server)-serverBefore)/float64(b.N*steps), "server-ms/step")
			b.ReportMetric(milliseconds(cpuOf(b, worker)-workerBefore)/float64(b.N*steps), "worker-ms/step")
		})
	}
	measure("step", t.worker, 300, func() { timed(t, 1, "orchard", "Steps.go", stepCount{300}) })
	measure("bare-step", os.Getpid(), 300, func() { timed(t, 1, "baseline", "bareLoop", 300) })
	measure("delegation", t.worker, 100, func() { timed(t, 1, "orchard", "Reader", "read every page") })
	measure("concurrent", t.worker, 1000, func() { timed(t, 50, "orchard", "Steps.go", stepCount{20}) })
	measure("bare-concurrent", os.Getpid(), 1000, func() { timed(t, 50, "baseline", "bareLoop", 20) })
}
