package recall

import (
	"crypto/sha256"
	"encoding/hex"
	"math"
	"slices"
)

// BM25's usual constants.
const (
	saturation   = 1.2
	lengthWeight = 0.75
)

type passage struct {
	text, hash string
	terms      int
}

type posting struct{ passage, count int32 }

// index is one text, ready to be searched. It never changes.
type index struct {
	passages []passage
	postings map[string][]posting
	bytes    int // roughly, in memory
}

func newIndex(label, text string) *index {
	const passageBytes, termBytes, postingBytes = 128, 96, 12
	x := &index{postings: map[string][]posting{}, bytes: passageBytes}
	for i, piece := range chunk(text) {
		words := terms(piece)
		piece = label + piece
		x.passages = append(x.passages, passage{piece, digest(piece), len(words)})
		x.bytes += 2*len(piece) + passageBytes
		for _, word := range words {
			list := x.postings[word]
			if last := len(list) - 1; last >= 0 && list[last].passage == int32(i) {
				list[last].count++
				continue
			}
			x.postings[word] = append(list, posting{int32(i), 1})
			x.bytes += postingBytes
		}
	}
	x.bytes += termBytes * len(x.postings)
	return x
}

func passagesOf(indexes []*index) (all []passage) {
	for _, x := range indexes {
		all = append(all, x.passages...)
	}
	return all
}

// keywordScores gives the BM25 score of each of passagesOf(indexes), taken as one collection.
func keywordScores(indexes []*index, goal string) []float64 {
	var passages, length int
	for _, x := range indexes {
		passages += len(x.passages)
		for _, p := range x.passages {
			length += p.terms
		}
	}
	scores, average := make([]float64, passages), float64(length)/float64(passages)
	for _, term := range slices.Compact(slices.Sorted(slices.Values(terms(goal)))) {
		var holders float64
		for _, x := range indexes {
			holders += float64(len(x.postings[term]))
		}
		if holders == 0 {
			continue
		}
		rarity, first := math.Log1p((float64(passages)-holders+0.5)/(holders+0.5)), 0
		for _, x := range indexes {
			for _, p := range x.postings[term] {
				count, relativeLength := float64(p.count), float64(x.passages[p.passage].terms)/average
				scores[first+int(p.passage)] += rarity * count * (saturation + 1) / (count + saturation*(1-lengthWeight+lengthWeight*relativeLength))
			}
			first += len(x.passages)
		}
	}
	return scores
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
