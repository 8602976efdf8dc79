//go:build !noembed

package server

import (
	"strings"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// growStacksEarly gives each request's goroutine a large stack while its stack is still short, and so cheap to move.
// Otherwise it is doubled and moved several times on the way through Temporal's interceptors.
// The codec is the only code of ours that can run first in all of Temporal's services.
func growStacksEarly() {
	encoding.RegisterCodecV2(growingCodec{encoding.GetCodecV2(protocodec.Name)})
}

type growingCodec struct{ encoding.CodecV2 }

func (c growingCodec) Unmarshal(data mem.BufferSlice, into any) error {
	// A response is read by the caller, whose stack is long by then.
	if message, ok := into.(proto.Message); ok && strings.HasSuffix(string(proto.MessageName(message)), "Request") {
		useStack(0)
	}
	return c.CodecV2.Unmarshal(data, into)
}

// useStack has a frame that only a stack of 64 KiB can hold. The index keeps the compiler from leaving it out.
//
//go:noinline
func useStack(index int) byte {
	var frame [40 << 10]byte
	return frame[index]
}
