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
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/transcript"
)

// completeWithFiles makes the request, with the bytes or the text of each file that its messages refer to.
func (j *job) completeWithFiles(ctx context.Context, model provider.Provider, request provider.Request) (provider.Reply, *effect.ModelFault) {
	if j.Model.Showing == nil {
		return model.Complete(ctx, request)
	}
	var err error
	if request.Messages, err = j.withFiles(ctx, request.Messages); err != nil {
		tooLarge := errors.Is(err, transcript.ErrManyFiles)
		return provider.Reply{}, &effect.ModelFault{Message: err.Error(), Overflow: tooLarge, Retryable: !tooLarge && !isPermanent(err)}
	}
	reply, failure := model.Complete(ctx, request)
	if failure != nil && mayRefuseToolFiles(failure, request.Messages) {
		failure.Quirk = transcript.NoToolFiles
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

// withFiles claims the call's new files, and shows them all.
func (j *job) withFiles(ctx context.Context, messages []provider.Message) ([]provider.Message, error) {
	if err := j.claim(ctx, effect.FilesOf(j.Model.Messages)); err != nil {
		return nil, fmt.Errorf("claiming the files: %w", err)
	}
	viewer := transcript.Viewer{Blobs: j.Store, Tenant: contract.TenantOf(j.workflowID), Redactor: j.redactor, Call: j.Model}
	return viewer.WithFiles(ctx, messages)
}
