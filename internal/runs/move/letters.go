package move

import (
	"maps"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
)

// letter is what the journal knows of one letter. Of an answer it has only the receipts, since that is a request's result.
type letter struct {
	sent        *effect.Letter
	first, last effect.Receipt
}

// refused reports whether its sender, told that it was unused, may have sent it again or elsewhere.
func (l *letter) refused() bool {
	return l.first.Fate == effect.Unused || l.last.Fate == effect.Unused && l.sent != nil && l.sent.Once
}

func (j *Journal) letterAt(number int) *letter {
	if j.letters[number] == nil {
		j.letters[number] = new(letter)
	}
	return j.letters[number]
}

func (j *Journal) delivered(now int64, sent effect.Letter) {
	if sent.Kind == effect.StopLetter { // Whoever retries a run wants it to go on, and one that is stopping cannot be upgraded.
		return
	}
	j.fill(now)
	j.letterAt(sent.Number).sent = &sent
	j.newest().arrivals = append(j.newest().arrivals, arrival{letter: sent.Number})
}

func (j *Journal) noteReceipts(receipts []effect.Receipt) {
	for _, receipt := range receipts {
		l := j.letterAt(receipt.Number)
		l.last = receipt
		if l.first.Fate == "" {
			l.first = receipt
		}
	}
}

// recallRefusedLetters keeps them in the run's details.
func (r *rerun) recallRefusedLetters() {
	for _, number := range slices.Sorted(maps.Keys(r.journal.letters)) {
		if l := r.journal.letters[number]; l.refused() {
			r.NoteUnused(l.last)
		}
	}
}

// redeliver gives the machine an event or a message at the point at which it first came.
func (r *rerun) redeliver(number int) {
	if l := r.journal.letters[number]; l != nil && !l.refused() {
		r.Deliver(*l.sent)
	}
}

// newReceipts has the last word on each letter whose fate the move has changed.
func (r *rerun) newReceipts() (changed []effect.Receipt) {
	last := map[int]effect.Receipt{}
	for _, receipt := range r.receipts {
		last[receipt.Number] = receipt
	}
	for _, number := range slices.Sorted(maps.Keys(last)) {
		if last[number].Fate != r.journal.letters[number].last.Fate {
			changed = append(changed, last[number])
		}
	}
	return changed
}
