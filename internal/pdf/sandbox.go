package pdf

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
)

const (
	maxMemory    = 512 << 20
	timeLimit    = time.Minute
	atOnce       = 2
	wasmPageSize = 64 << 10
)

// sandboxes is shared by the process, since compiling PDFium takes seconds.
var sandboxes struct {
	once sync.Once
	pool pdfium.Pool
	err  error
}

func newPool(home string) (pdfium.Pool, error) {
	runtime := wazero.NewRuntimeConfig().WithMemoryLimitPages(maxMemory / wasmPageSize).WithCloseOnContextDone(true)
	config := webassembly.Config{
		MaxTotal: atOnce, RuntimeConfig: runtime, Stdout: io.Discard, Stderr: io.Discard,
		FSConfig: wazero.NewFSConfig(), // without one, the library mounts the whole disk
	}
	if home == "" {
		return webassembly.Init(config)
	}
	cached := config
	if cache, err := wazero.NewCompilationCacheWithDir(filepath.Join(home, "cache")); err == nil {
		cached.RuntimeConfig = runtime.WithCompilationCache(cache)
		if pool, err := webassembly.Init(cached); err == nil {
			return pool, nil
		}
	}
	return webassembly.Init(config) // A data folder that is full or read-only costs only time.
}

// inSandbox gives work a PDFium of its own, which is stopped when the limit or ctx ends.
func inSandbox(ctx context.Context, home string, limit time.Duration, work func(pdfium.Pdfium) error) error {
	sandboxes.once.Do(func() { sandboxes.pool, sandboxes.err = newPool(home) })
	if sandboxes.err != nil {
		return fmt.Errorf("starting the PDF reader: %w", sandboxes.err)
	}
	library, err := sandboxes.pool.GetInstanceWithContext(ctx)
	if err != nil {
		return fmt.Errorf("starting the PDF reader: %w", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the PDF was not read within the limit of %g s", limit.Seconds()))
	defer cancel()
	spare := context.AfterFunc(ctx, func() { _ = library.Kill() })
	err = work(library)
	if !spare() {
		return context.Cause(ctx)
	}
	_ = library.Close() // The instance is thrown away even if this fails.
	return err
}
