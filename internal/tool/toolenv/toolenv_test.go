package toolenv

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
)

func TestMarksSurviveWrapping(t *testing.T) {
	down := fmt.Errorf("saving: %w", Transient(io.EOF))
	if !IsTransient(down) || !errors.Is(down, io.EOF) || IsTransient(io.EOF) || Transient(nil) != nil {
		t.Error("only a marked error is transient")
	}
	if got := Failure(fmt.Errorf("fetching: %w", &effect.Failure{Kind: "http", Message: "404"})); got.Kind != "http" || got.Message != "fetching: 404" {
		t.Errorf("got %+v", *got)
	}
	if got := Failure(io.EOF); got.Kind != "tool" {
		t.Errorf("got %+v", *got)
	}
}
