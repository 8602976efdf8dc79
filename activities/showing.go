package activities

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/document"
	"github.com/orchard/orchard/internal/pdf"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/store"
)

const (
	maxRequestFiles = 48 << 20 // in bytes
	// noToolFiles is the quirk of a model that has refused a request with the files that tools gave.
	noToolFiles = "no_tool_files"
)

var (
	errManyFiles = fmt.Errorf("the files of one request are over the limit of %d MiB", maxRequestFiles>>20)
	errNoImages  = errors.New("this model does not take images")
)

// completeWithFiles makes the request, with the bytes or the text of each file that its messages refer to.
func (j *job) completeWithFiles(ctx context.Context, model provider.Provider, request provider.Request) (provider.Reply, *effect.ModelFault) {
	if j.Model.Showing == nil {
		return model.Complete(ctx, request)
	}
	var err error
	if request.Messages, err = j.withFiles(ctx, request.Messages); err != nil {
		tooLarge := errors.Is(err, errManyFiles)
		return provider.Reply{}, &effect.ModelFault{Message: err.Error(), Overflow: tooLarge, Retryable: !tooLarge && !isPermanent(err)}
	}
	reply, failure := model.Complete(ctx, request)
	if failure != nil && mayRefuseToolFiles(failure, request.Messages) {
		failure.Quirk = noToolFiles
		failure.Message = "the model is no longer shown the files that tools give, since it refused a request with some: " + failure.Message
	}
	if failure == nil && reply.Estimated { // The length of base64 says nothing of what a picture costs.
		reply.Tokens = policy.Tokens{Input: j.Model.Showing.Prompt, Output: reply.Tokens.Output, Billed: reply.Tokens.Billed}
	}
	return reply, failure
}

func mayRefuseToolFiles(failure *effect.ModelFault, messages []provider.Message) bool {
	refused := failure.Status == http.StatusBadRequest || failure.Status == http.StatusUnprocessableEntity ||
		failure.Status != 0 && failure.Status != http.StatusTooManyRequests && strings.Contains(strings.ToLower(failure.Message), "image")
	return refused && failure.Quirk == "" && !failure.Overflow &&
		slices.ContainsFunc(messages, func(m provider.Message) bool { return m.Role == effect.Tool && len(m.Attachments) > 0 })
}

// withFiles gives a copy of the messages, so that the transcript keeps only references.
// A file that the program gave must be shown. Of one that a tool gave, the model may be told why it is not.
func (j *job) withFiles(ctx context.Context, messages []provider.Message) ([]provider.Message, error) {
	if err := j.claim(ctx, effect.FilesOf(j.Model.Messages)); err != nil {
		return nil, fmt.Errorf("claiming the files: %w", err)
	}
	messages = slices.Clone(messages)
	room := int64(maxRequestFiles)
	for i := range messages {
		m := &messages[i]
		for _, file := range m.Files {
			err := j.addFile(ctx, m, file)
			switch {
			case err == nil:
				room -= file.Size
			case isPermanent(err) && m.Role == effect.Tool:
				m.Text += fmt.Sprintf("\n[%q is not shown: %v]", file.Name, err)
			default:
				return nil, fmt.Errorf("cannot show the file %q: %w", file.Name, err)
			}
			if room < 0 {
				return nil, errManyFiles
			}
		}
	}
	return messages, nil
}

func (j *job) addFile(ctx context.Context, m *provider.Message, file effect.File) error {
	content, err := j.openFile(ctx, file)
	if err != nil {
		return err
	}
	sight, withheld := j.Model.Showing.Sight, m.Role == effect.Tool && slices.Contains(j.Model.Quirks, noToolFiles)
	switch {
	case !withheld && (file.IsPDF() && sight.PDFs || !file.IsPDF() && !sight.NoImages):
		m.Text += fmt.Sprintf("\n[attached: %q]", file.Name)
		m.Attachments = append(m.Attachments, provider.Attachment{File: file, Data: content.Data})
	case !file.IsPDF():
		return permanent{errNoImages}
	case content.Text == "":
		return permanent{pdf.ErrNoText}
	default:
		m.Text += fmt.Sprintf("\n[the text of %q]\n%s", file.Name, effect.Fence(j.redactor.Text(content.Text)))
	}
	return nil
}

// openFile gives one error for a blob that is missing and for one that is no file, so that a guess learns nothing.
func (j *job) openFile(ctx context.Context, file effect.File) (document.Content, error) {
	blob, err := j.Store.Blob(ctx, file.Hash)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return document.Content{}, err
	}
	content, err := document.OpenOwned(contract.TenantOf(j.workflowID), file, blob)
	if err != nil {
		return document.Content{}, permanent{err}
	}
	return content, nil
}
