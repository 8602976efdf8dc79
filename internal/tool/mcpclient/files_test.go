package mcpclient

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// shelf keeps the two files whose bytes are their type.
type shelf struct{ attached []string }

func (s *shelf) Keep(_ context.Context, name string, data []byte) (effect.File, error) {
	if kind := string(data); kind == "image/png" || kind == effect.PDF {
		return effect.File{Name: name, Type: kind}, nil
	}
	return effect.File{}, errors.New("not a file")
}

func (s *shelf) Attach(file effect.File) { s.attached = append(s.attached, file.Name) }

func TestAResultsImagesAndPDFsAreAttached(t *testing.T) {
	var kept shelf
	attachFiles(toolenv.With(t.Context(), toolenv.Env{Files: &kept}), []byte(`{"content": [
		{"type": "text", "text": "here"},
		{"type": "image", "data": "aW1hZ2UvcG5n"},
		{"type": "audio", "data": "c291bmQ="},
		{"type": "resource", "resource": {"blob": "YXBwbGljYXRpb24vcGRm"}}]}`))
	if want := []string{"part-2.png", "part-4.pdf"}; !slices.Equal(kept.attached, want) {
		t.Errorf("attached %q, want %q", kept.attached, want)
	}
}
