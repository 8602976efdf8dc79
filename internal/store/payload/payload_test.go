package payload

import (
	"bytes"
	"strings"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/proto"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/store/storetest"
)

func TestRoundTrip(t *testing.T) {
	here, elsewhere := Storage(storetest.New(t)).Drivers[0], Storage(storetest.New(t)).Drivers[0]
	large := &commonpb.Payload{Metadata: map[string][]byte{"encoding": []byte("binary/plain")}, Data: bytes.Repeat([]byte{0, 0xff}, 3<<20)}
	sent := []*commonpb.Payload{large, {Data: []byte("other")}}
	claims, err := here.Store(converter.StorageDriverStoreContext{Context: t.Context()}, sent)
	if err != nil {
		t.Fatal(err)
	}
	read := converter.StorageDriverRetrieveContext{Context: t.Context()}
	got, err := here.Retrieve(read, claims)
	if err != nil || len(got) != 2 || !proto.Equal(got[0], sent[0]) || !proto.Equal(got[1], sent[1]) {
		t.Errorf("got %d payloads that differ, %v", len(got), err)
	}
	if _, err := elsewhere.Retrieve(read, claims); err == nil || !strings.Contains(err.Error(), "wrong store") {
		t.Errorf("on another store: %v", err)
	}
}

func TestSmallAndMarkedPayloadsStayInline(t *testing.T) {
	selector := Storage(storetest.New(t)).DriverSelector
	for _, c := range []struct {
		key    string
		size   int
		inline bool
	}{
		{"encoding", 10, true},
		{"encoding", Threshold, false},
		{contract.InlineMetadata, 10, true},
		{contract.InlineMetadata, Threshold, true},
	} {
		p := &commonpb.Payload{Metadata: map[string][]byte{c.key: nil}, Data: make([]byte, c.size)}
		d, err := selector.SelectDriver(converter.StorageDriverSelectContext{}, p)
		if _, marked := p.Metadata[contract.InlineMetadata]; err != nil || (d == nil) != c.inline || marked {
			t.Errorf("%+v: driver %v, still marked %t, %v", c, d, marked, err)
		}
	}
}
