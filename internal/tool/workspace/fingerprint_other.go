//go:build !linux && !darwin

package workspace

import (
	"io/fs"
	"math"
	"os"
)

// fingerprintOf has no time of change to go by here, so it gives one that is never trusted.
func fingerprintOf(info fs.FileInfo) fingerprint {
	return fingerprint{size: info.Size(), changed: math.MaxInt64}
}

func ownerOf(fs.FileInfo) int { return os.Geteuid() }
