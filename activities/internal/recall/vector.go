package recall

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	// batchSize keeps a request far below OpenAI's 2,048 inputs, and quick for a local model.
	batchSize = 64
	// maxGoal, in bytes, is under OpenAI's 8,192 tokens however it is split.
	maxGoal = 6000
)

// vector has length 1, or is all zeros.
type vector []float32

func unit(numbers []float32) vector {
	if length := math.Sqrt(vector(numbers).dot(numbers)); length > 0 {
		for i, n := range numbers {
			numbers[i] = float32(float64(n) / length)
		}
	}
	return numbers
}

func (v vector) dot(w vector) (sum float64) {
	for i, n := range v {
		sum += float64(n) * float64(w[i])
	}
	return sum
}

func (v vector) encode() (data []byte) {
	for _, n := range v {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(n))
	}
	return data
}

func decodeVector(data []byte) vector {
	v := make(vector, len(data)/4)
	for i := range v {
		v[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return v
}

// similarities gives the cosine of the goal with each passage of knowledge, and then of memory.
func (l *Library) similarities(ctx context.Context, q Query, goal string, knowledge, memory []passage) ([]float64, error) {
	scores := make([]float64, len(knowledge)+len(memory))
	goal = strings.TrimSpace(value.Clip(goal, maxGoal))
	if goal == "" {
		return scores, nil // providers refuse an empty input
	}
	asked, known := passage{text: goal, hash: digest(goal)}, map[string]vector{}
	// Knowledge goes by itself, so that runs with different goals share its batches.
	for i, group := range [][]passage{knowledge, append(slices.Clip(memory), asked)} {
		q := q
		if i == 0 {
			q.By.Session = "" // Knowledge is the program's, and no customer's.
		}
		var missing []passage
		for _, p := range group {
			if _, seen := known[p.hash]; seen {
				continue
			}
			known[p.hash], _ = l.vectors.Get(q.Embedder.id + p.hash)
			if known[p.hash] == nil {
				missing = append(missing, p)
			}
		}
		for batch := range slices.Chunk(missing, batchSize) {
			if err := l.fill(ctx, q, batch, known); err != nil {
				return nil, err
			}
		}
	}
	target := known[asked.hash]
	for i, p := range slices.Concat(knowledge, memory) {
		v := known[p.hash]
		if len(v) != len(target) {
			return nil, q.Embedder.failure(&effect.ModelFault{
				Message: fmt.Sprintf("it has given vectors of %d and of %d numbers; a model that is replaced needs a new name", len(v), len(target)),
			})
		}
		scores[i] = target.dot(v)
	}
	return scores, nil
}

// fill adds a batch's vectors to known, from the store or else the provider.
// It stores each batch as it comes, so an interrupted turn loses one at most.
func (l *Library) fill(ctx context.Context, q Query, batch []passage, known map[string]vector) error {
	model, hashes := q.Embedder.id, make([]string, len(batch))
	for i, p := range batch {
		hashes[i] = p.hash
	}
	done, err := l.turns.take(ctx, "vectors "+model+hashes[len(hashes)-1])
	if err != nil {
		return err
	}
	defer done()
	stored, err := l.store.Vectors(ctx, model, hashes)
	if err != nil {
		return err
	}
	var texts, newHashes []string
	for _, p := range batch {
		if stored[p.hash] == nil {
			texts, newHashes = append(texts, q.Redactor.Text(p.text)), append(newHashes, p.hash)
		}
	}
	if len(texts) > 0 {
		embedded, err := q.Embedder.embed(ctx, texts)
		if err != nil {
			return err
		}
		fresh := map[string][]byte{}
		for i, hash := range newHashes {
			fresh[hash] = unit(embedded[i]).encode()
			stored[hash] = fresh[hash]
		}
		if err := l.store.PutVectors(ctx, q.By, model, fresh); err != nil {
			return err
		}
	}
	const entryBytes = 256
	for _, hash := range hashes {
		known[hash] = decodeVector(stored[hash])
		l.vectors.Put(model+hash, known[hash], len(stored[hash])+entryBytes)
	}
	return nil
}
