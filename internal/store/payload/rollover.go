package payload

import (
	"context"

	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	sdkpb "go.temporal.io/api/sdk/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/grpc"
)

var claimType = string((*sdkpb.ExternalStorageReference)(nil).ProtoReflect().Descriptor().FullName())

// MaskRollovers is a gRPC interceptor that writes the claims in a continue-as-new as plain JSON, and reads
// them back. A client that waits for a run's result meets that event on the way, and
// without our store the SDK would fail on a claim that it has no need to read.
func MaskRollovers(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if completed, ok := request.(*workflowservice.RespondWorkflowTaskCompletedRequest); ok {
		for _, command := range completed.GetCommands() {
			encodeClaims(command.GetContinueAsNewWorkflowExecutionCommandAttributes().GetInput(), converter.MetadataEncodingJSON)
		}
	}
	err := invoke(ctx, method, request, reply, conn, options...)
	switch reply := reply.(type) {
	case interface{ GetHistory() *historypb.History }:
		unmask(reply.GetHistory().GetEvents())
	case *workflowservice.RespondWorkflowTaskCompletedResponse:
		unmask(reply.GetWorkflowTask().GetHistory().GetEvents())
	}
	return err
}

func unmask(events []*historypb.HistoryEvent) {
	for _, event := range events {
		encodeClaims(event.GetWorkflowExecutionStartedEventAttributes().GetInput(), converter.MetadataEncodingProtoJSON)
		encodeClaims(event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetInput(), converter.MetadataEncodingProtoJSON)
	}
}

func encodeClaims(payloads *commonpb.Payloads, encoding string) {
	for _, p := range payloads.GetPayloads() {
		if string(p.GetMetadata()[converter.MetadataMessageType]) == claimType {
			p.Metadata[converter.MetadataEncoding] = []byte(encoding)
		}
	}
}
