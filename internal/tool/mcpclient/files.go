package mcpclient

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/orchard/orchard/internal/tool/toolenv"
)

// attachFiles keeps the images and PDFs in a result. The tool has run, so one that cannot be kept is only left out.
func attachFiles(ctx context.Context, raw json.RawMessage) {
	var result struct {
		Content []part
		IsError bool
	}
	if json.Unmarshal(raw, &result) != nil || result.IsError {
		return
	}
	for i, p := range result.Content {
		binary := cmp.Or(p.Resource, &p)
		data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(binary.Data+binary.Blob, "="))
		if err != nil || len(data) == 0 {
			continue
		}
		if file, err := toolenv.KeepFile(ctx, "", data); err == nil {
			_, extension, _ := strings.Cut(file.Type, "/")
			file.Name = fmt.Sprintf("part-%d.%s", i+1, extension)
			toolenv.From(ctx).Files.Attach(file)
		}
	}
}
