package toolenv

import (
	"context"
	"fmt"
	"os"
)

// Spool collects bytes whose size is not known beforehand, and keeps all but a small amount in a temporary file.
// So the sender never waits for room, and a slow sender holds none.
type Spool struct {
	ctx    context.Context
	memory []byte
	file   *os.File
	size   int
	// diskless means that no file could be made, so the call has room for its limit instead.
	diskless bool
}

// NewSpool starts a spool for the call that ctx belongs to. Close it.
func NewSpool(ctx context.Context) *Spool { return &Spool{ctx: ctx} }

// Len is the number of bytes written.
func (s *Spool) Len() int { return s.size }

func (s *Spool) Write(piece []byte) (int, error) {
	if s.file == nil && !s.diskless && s.size+len(piece) > Small {
		if err := s.spill(); err != nil {
			return 0, err
		}
	}
	if s.file == nil {
		s.memory = append(s.memory, piece...)
	} else if _, err := s.file.Write(piece); err != nil {
		return 0, fmt.Errorf("keeping a large result in a temporary file: %w", err)
	}
	s.size += len(piece)
	return len(piece), nil
}

func (s *Spool) spill() error {
	file, err := os.CreateTemp("", "orch-result-")
	if err != nil {
		s.diskless = true
		return From(s.ctx).Room.Take(s.ctx, MaxResult)
	}
	_ = os.Remove(file.Name()) // so that a crash leaves nothing; Windows refuses until the file is closed
	early := s.memory
	s.file, s.memory, s.size = file, nil, 0
	_, err = s.Write(early)
	return err
}

// Bytes waits for room, and gives all that was written.
func (s *Spool) Bytes() ([]byte, error) {
	if s.file == nil {
		return s.memory, nil
	}
	if err := From(s.ctx).Room.Take(s.ctx, int64(s.size)); err != nil {
		return nil, err
	}
	data := make([]byte, s.size)
	if _, err := s.file.ReadAt(data, 0); err != nil {
		return nil, fmt.Errorf("reading a large result from its temporary file: %w", err)
	}
	return data, nil
}

// Close deletes the file, if there is one.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed again
		_ = os.Remove(s.file.Name())
	}
}
