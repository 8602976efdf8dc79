package payload

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/store"
)

// A payload is stored in pieces whose ends depend only on the bytes just before them. So what two
// payloads have in common, such as a large value in each snapshot of a run, is stored once wherever it lies.
const (
	minPiece = 16 << 10
	maxPiece = 256 << 10
	cutBits  = 14 // a piece is about 2^cutBits longer than minPiece
)

// mixers gives each byte its share of the rolling hash. Changing them loses sharing, but no data.
var mixers = func() (table [256]uint64) {
	for i := range table {
		sum := sha256.Sum256([]byte{byte(i)})
		table[i] = binary.BigEndian.Uint64(sum[:])
	}
	return table
}()

func pieceLength(data []byte) int {
	end := min(len(data), maxPiece)
	var hash uint64 // of the last 64 bytes
	for i := minPiece; i < end; i++ {
		hash = hash<<1 + mixers[data[i]]
		if hash>>(64-cutBits) == 0 {
			return i + 1
		}
	}
	return end
}

// put stores data, and gives the entry of its claim.
func (d driver) put(ctx context.Context, data []byte, run string) (key, hash string, err error) {
	var pieces []store.Blob
	for len(data) > 0 {
		n := pieceLength(data)
		pieces, data = append(pieces, store.Blob{Data: data[:n], Run: run}), data[n:]
	}
	hashes, err := d.store.PutBlobs(ctx, pieces)
	if err != nil {
		return "", "", err
	}
	if len(hashes) == 1 {
		return claimHash, hashes[0], nil
	}
	hash, err = d.store.PutBlob(ctx, store.Blob{Data: []byte(strings.Join(hashes, "\n")), Run: run})
	return claimIndex, hash, err
}

func (d driver) get(ctx context.Context, claim map[string]string) ([]byte, error) {
	if hash, whole := claim[claimHash]; whole {
		return d.blob(ctx, hash)
	}
	index, err := d.blob(ctx, claim[claimIndex])
	if err != nil {
		return nil, err
	}
	var data []byte
	for hash := range strings.FieldsSeq(string(index)) {
		piece, err := d.blob(ctx, hash)
		if err != nil {
			return nil, err
		}
		data = append(data, piece...)
	}
	return data, nil
}

// readPatience is short, since no heartbeat is sent while an activity's input loads. To give up has it offered again.
const readPatience = 6 * time.Second

func (d driver) blob(ctx context.Context, hash string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	return d.store.Blob(ctx, hash)
}
