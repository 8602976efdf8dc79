package files

import (
	"context"
	"fmt"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

const maxRangeBytes = 64 << 10

type linesArgs struct {
	Path  string `json:"path" jsonschema:"The file's path, from the root folder."`
	Start int    `json:"start" jsonschema:"The number of the first line to read, from 1." default:"1"`
	Count int    `json:"count" jsonschema:"How many lines to read." default:"200"`
}

type lineRange struct {
	Path    string `json:"path"`
	Start   int    `json:"start"`
	End     int    `json:"end"` // the last line given
	Total   int    `json:"total_lines"`
	Content string `json:"content"`
}

func readLines(ctx context.Context, args linesArgs) (lineRange, error) {
	if args.Start < 1 || args.Count < 1 {
		return lineRange{}, &effect.Failure{Kind: "argument", Message: "start and count must be at least 1"}
	}
	result := lineRange{Path: args.Path, Start: args.Start}
	err := at(ctx, args.Path, reading, func(p *place) error {
		data, err := p.read(ctx)
		if err != nil {
			return err
		}
		whole, err := readArgs{Path: args.Path}.decode(ctx, data)
		if err != nil {
			return err
		}
		var content strings.Builder
		full := false
		for line := range strings.Lines(whole.Content) {
			result.Total++
			if result.Total < args.Start || full {
				continue
			}
			if full = content.Len() > 0 && content.Len()+len(line) > maxRangeBytes; !full {
				content.WriteString(line)
				result.End = result.Total
				full = result.End-args.Start+1 == args.Count
			}
		}
		if args.Start > max(result.Total, 1) {
			return fmt.Errorf("it ends at line %d", result.Total)
		}
		result.Content = clip(ctx, content.String(), maxRangeBytes)
		return nil
	})
	return result, err
}

// clip redacts first, so that the cut leaves no part of a secret.
func clip(ctx context.Context, text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return value.Clip(toolenv.From(ctx).Redactor.Text(text), limit)
}
