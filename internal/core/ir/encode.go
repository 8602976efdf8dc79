package ir

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/rules"
)

// Encode writes a program as stable JSON.
func Encode(p *Program) ([]byte, error) { return json.Marshal(p) }

// Hash names encoded IR by its content.
func Hash(encoded []byte) string {
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

// Decode reads, upgrades and verifies encoded IR. For that of a later release its error is a *rules.TooNew.
func Decode(data []byte) (*Program, error) {
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("not Orchard IR: %w", err)
	}
	if header.Version < 1 {
		return nil, errors.New("not Orchard IR: it has no version")
	}
	if header.Version > Version {
		return nil, &rules.TooNew{What: "this IR", Version: header.Version, Known: Version}
	}
	var p Program
	err := json.Unmarshal(data, &p)
	if err == nil {
		upgrade(&p)
		err = Verify(&p)
	}
	if err != nil {
		return nil, fmt.Errorf("the IR is damaged: %w", err)
	}
	return &p, nil
}

// MarshalJSON writes each instruction as "op a b line:col".
func (c Code) MarshalJSON() ([]byte, error) {
	lines := make([]string, len(c.Instrs))
	for i, in := range c.Instrs {
		lines[i] = fmt.Sprintf("%s %d %d %d:%d", in.Op, in.A, in.B, c.Positions[i].Line, c.Positions[i].Col)
	}
	return json.Marshal(lines)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (c *Code) UnmarshalJSON(data []byte) error {
	var lines []string
	if err := json.Unmarshal(data, &lines); err != nil {
		return err
	}
	*c = Code{make([]Instr, len(lines)), make([]Pos, len(lines))}
	for i, line := range lines {
		words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == ':' })
		if len(words) != 5 || !slices.Contains(opNames[:], words[0]) {
			return fmt.Errorf("unknown instruction %q", line)
		}
		var numbers [4]int32
		for j := range numbers {
			n, err := strconv.ParseInt(words[j+1], 10, 32)
			if err != nil {
				return fmt.Errorf("instruction %q: %w", line, err)
			}
			numbers[j] = int32(n)
		}
		c.Instrs[i] = Instr{Op(slices.Index(opNames[:], words[0])), numbers[0], numbers[1]}
		c.Positions[i] = Pos{numbers[2], numbers[3]}
	}
	return nil
}
