// Package document turns the bytes of an image or a PDF into a blob for the store and a reference to it, and back.
package document

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // Each of these registers its format.
	_ "image/jpeg"
	_ "image/png"
	"slices"

	_ "golang.org/x/image/webp"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/pdf"
)

// MaxBytes is the size of the largest file.
const MaxBytes = pdf.MaxBytes

const maxPixels = 64_000_000

// header begins a file's blob. Every other blob is JSON or a piece of some, which cannot have a NUL.
const header = "\x00orchard file\x00"

// ErrMadeUp refuses a reference that New did not make.
var ErrMadeUp = errors.New("it is not a file in the store: its reference was made up or changed, or orch gc has removed it")

// decoding bounds the images that are in memory as pixels.
var decoding = make(chan struct{}, 1)

// Content is what a file holds.
type Content struct {
	Data []byte
	Text string // of a PDF
}

// New checks an image or a PDF. The blob holds what was measured, so the hash vouches for all of the reference but its name.
// home is as for pdf.Read.
func New(ctx context.Context, name string, data []byte, home string) (file effect.File, blob []byte, err error) {
	var text string
	switch {
	case len(data) > MaxBytes:
		err = fmt.Errorf("it is over the limit of %d MiB", MaxBytes>>20)
	case pdf.Is(data):
		var content pdf.Content
		content, err = pdf.Read(ctx, data, home)
		text = content.Text
		file = effect.File{Type: effect.PDF, Pages: int64(content.Pages), TextSize: int64(len(text))}
	default:
		file, err = measureImage(ctx, data)
	}
	if err != nil {
		return effect.File{}, nil, err
	}
	file.Size = int64(len(data))
	blob = slices.Concat(opening(file), data, []byte(text))
	file.Name, file.Hash = name, fmt.Sprintf("%x", sha256.Sum256(blob))
	return file, blob, nil
}

// Own makes a file a tenant's, so that no other's run can open it even with its reference.
func Own(tenant contract.Tenant, file effect.File, blob []byte) (effect.File, []byte) {
	if tenant == "" {
		return file, blob
	}
	blob = slices.Concat([]byte(tenant.Prefix()), blob)
	file.Hash = fmt.Sprintf("%x", sha256.Sum256(blob))
	return file, blob
}

// OpenOwned is Open for a run of a tenant, or of none.
func OpenOwned(tenant contract.Tenant, file effect.File, blob []byte) (Content, error) {
	rest, owned := bytes.CutPrefix(blob, []byte(tenant.Prefix()))
	if !owned {
		return Content{}, ErrMadeUp
	}
	return Open(file, rest)
}

// Open gives the content of the blob that has a file's hash, if the reference is true to it.
func Open(file effect.File, blob []byte) (Content, error) {
	rest, found := bytes.CutPrefix(blob, opening(file))
	if !found || int64(len(rest)) != file.Size+file.TextSize {
		return Content{}, ErrMadeUp
	}
	return Content{Data: rest[:file.Size], Text: string(rest[file.Size:])}, nil
}

// opening is stored, so it may never change.
func opening(f effect.File) []byte {
	return fmt.Appendf(nil, "%s%q %d %d %d %d %d\n", header, f.Type, f.Size, f.Width, f.Height, f.Pages, f.TextSize)
}

func measureImage(ctx context.Context, data []byte) (effect.File, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if errors.Is(err, image.ErrFormat) {
		return effect.File{}, errors.New("it is not a PDF, or an image in PNG, JPEG, GIF or WebP")
	}
	if err != nil {
		return effect.File{}, fmt.Errorf("the image is damaged: %w", err)
	}
	file := effect.File{Type: "image/" + format, Width: int64(config.Width), Height: int64(config.Height)}
	if file.Width*file.Height > maxPixels {
		return effect.File{}, fmt.Errorf("the image has %d by %d pixels, and the limit is %d million", file.Width, file.Height, maxPixels/1_000_000)
	}
	select {
	case decoding <- struct{}{}:
		defer func() { <-decoding }()
	case <-ctx.Done():
		return effect.File{}, context.Cause(ctx)
	}
	// A model that is shown half of an invoice would answer all the same.
	if _, _, err := image.Decode(bytes.NewReader(data)); err != nil {
		return effect.File{}, fmt.Errorf("the image is damaged: %w", err)
	}
	return file, nil
}
