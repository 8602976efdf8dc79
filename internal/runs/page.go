package runs

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
)

// maxListCalls bounds the work for one page, which may so be short though more follow.
const maxListCalls = 20

// ErrCursor refuses a cursor that no page gave.
var ErrCursor = errors.New("the cursor is not one that a page of runs gave")

// Page gives up to limit of the runs that Select would, and the cursor of the next page if there may be one.
func (s *Service) Page(ctx context.Context, filter Filter, limit int, cursor string) (found []Summary, next string, err error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: filter.query()}
	if request.NextPageToken, err = readCursor(cursor); err != nil {
		return nil, "", err
	}
	found = []Summary{}
	for range maxListCalls {
		request.PageSize = int32(min(limit-len(found), listPageSize))
		page, err := s.listPage(ctx, request)
		if err != nil {
			return nil, "", err
		}
		candidates := slices.DeleteFunc(page.GetExecutions(), func(info *workflowpb.WorkflowExecutionInfo) bool { return !filter.mayMatch(info) })
		for batch := range slices.Chunk(candidates, lookupsAtOnce) {
			matches, err := judgeAll(batch, func(info *workflowpb.WorkflowExecutionInfo) (*Summary, error) { return s.judgeOnce(ctx, filter, info) })
			if err != nil {
				return nil, "", err
			}
			found = append(found, matches...)
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(found) >= limit || len(request.NextPageToken) == 0 {
			break
		}
	}
	return found, writeCursor(request.NextPageToken), nil
}

// judgeOnce passes over an execution that a retry or a reset has followed, since pages cannot remember what they have listed.
func (s *Service) judgeOnce(ctx context.Context, filter Filter, info *workflowpb.WorkflowExecutionInfo) (*Summary, error) {
	run, err := s.lookUp(ctx, info)
	if run == nil {
		return nil, err
	}
	if run.execution != info.GetExecution().GetRunId() && info.GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return nil, nil
	}
	return s.summaryIfMatches(ctx, filter, run)
}

// writeCursor adds a checksum to the server's token, which the server would report as its own failure if it were damaged.
func writeCursor(token []byte) string {
	if len(token) == 0 {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(slices.Clone(token), crc32.ChecksumIEEE(token)))
}

func readCursor(cursor string) ([]byte, error) {
	if cursor == "" {
		return nil, nil
	}
	data, _ := base64.RawURLEncoding.DecodeString(cursor) // What cannot be decoded fails the comparison below.
	token := data[:max(len(data)-crc32.Size, 0)]
	if writeCursor(token) != cursor {
		return nil, ErrCursor
	}
	return token, nil
}

// listPage asks for every run instead, from here on, if the server refuses the query, as an older one may.
func (s *Service) listPage(ctx context.Context, request *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	page, err := s.Client.ListWorkflow(ctx, request)
	if isRefused(err) && request.Query != everyRun {
		request.Query = everyRun
		page, err = s.Client.ListWorkflow(ctx, request)
	}
	if err != nil {
		return nil, fmt.Errorf("listing runs: %w", err)
	}
	return page, nil
}
