package node

import (
	"context"
	"net/url"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// resourceHeader is where the SDK copies a request's workflow ID or task queue, as a hint for routing.
const resourceHeader = "temporal-resource-id"

// escapeResource lets a name have any letter. gRPC refuses a whole request whose header is not printable ASCII.
func escapeResource(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	headers, _ := metadata.FromOutgoingContext(ctx)
	for i, name := range headers[resourceHeader] {
		if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' }) {
			headers[resourceHeader][i] = url.PathEscape(name)
			ctx = metadata.NewOutgoingContext(ctx, headers)
		}
	}
	return invoke(ctx, method, request, reply, conn, options...)
}
