//go:build !linux

package confine

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"runtime"
)

func probe() error {
	return fmt.Errorf("only Linux can confine commands, and this is %s", runtime.GOOS)
}

func (Box) run(context.Context, *exec.Cmd, io.Writer, io.Writer) (int, error) { return 0, probe() }
