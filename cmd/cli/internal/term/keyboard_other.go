//go:build !unix

package term

import "os"

// Typed-ahead input cannot be told from an answer here, so nothing is asked at the terminal.

func readable(*os.File) bool     { return false }
func inForeground(*os.File) bool { return false }
