package transcript

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/document"
	"github.com/orchard/orchard/internal/pdf"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/store"
)

const (
	maxRequestFiles = 48 << 20 // in bytes
	// NoToolFiles is the quirk of a model that has refused a request with the files that tools gave.
	NoToolFiles = "no_tool_files"
)

// ErrManyFiles refuses a request whose files are too large together.
var ErrManyFiles = fmt.Errorf("the files of one request are over the limit of %d MiB", maxRequestFiles>>20)

var errNoImages = errors.New("this model does not take images")

// Unshowable says why no attempt could show a file to the model.
type Unshowable struct{ error }

// Viewer puts files in the form in which one call's model gets them. The call must have a Showing.
type Viewer struct {
	Blobs    Blobs
	Tenant   contract.Tenant
	Redactor *secret.Redactor
	Call     *effect.ModelCall
}

// WithFiles gives a copy of the messages, so that the transcript keeps only references.
// A file that the program gave must be shown. Of one that a tool gave, the model may be told why it is not.
func (v Viewer) WithFiles(ctx context.Context, messages []provider.Message) ([]provider.Message, error) {
	messages = slices.Clone(messages)
	room := int64(maxRequestFiles)
	for i := range messages {
		m := &messages[i]
		for _, file := range m.Files {
			err := v.addFile(ctx, m, file)
			switch {
			case err == nil:
				room -= file.Size
			case m.Role == effect.Tool && (errors.As(err, new(Unshowable)) || errors.Is(err, store.ErrDamaged)):
				m.Text += fmt.Sprintf("\n[%q is not shown: %v]", file.Name, err)
			default:
				return nil, fmt.Errorf("cannot show the file %q: %w", file.Name, err)
			}
			if room < 0 {
				return nil, ErrManyFiles
			}
		}
	}
	return messages, nil
}

func (v Viewer) addFile(ctx context.Context, m *provider.Message, file effect.File) error {
	content, err := v.openFile(ctx, file)
	if err != nil {
		return err
	}
	sight, withheld := v.Call.Showing.Sight, m.Role == effect.Tool && slices.Contains(v.Call.Quirks, NoToolFiles)
	switch {
	case !withheld && (file.IsPDF() && sight.PDFs || !file.IsPDF() && !sight.NoImages):
		m.Text += fmt.Sprintf("\n[attached: %q]", file.Name)
		m.Attachments = append(m.Attachments, provider.Attachment{File: file, Data: content.Data})
	case !file.IsPDF():
		return Unshowable{errNoImages}
	case content.Text == "":
		return Unshowable{pdf.ErrNoText}
	default:
		m.Text += fmt.Sprintf("\n[the text of %q]\n%s", file.Name, effect.Fence(v.Redactor.Text(content.Text)))
	}
	return nil
}

// openFile gives one error for a blob that is missing and for one that is no file, so that a guess learns nothing.
func (v Viewer) openFile(ctx context.Context, file effect.File) (document.Content, error) {
	blob, err := v.Blobs.Blob(ctx, file.Hash)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return document.Content{}, err
	}
	content, err := document.OpenOwned(v.Tenant, file, blob)
	if err != nil {
		return document.Content{}, Unshowable{err}
	}
	return content, nil
}
