package anthropic

import "github.com/orchard/orchard/internal/provider"

// source holds the bytes of an image or a document.
type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

// fileBlocks belong before their message's text, where Claude does best with them.
func fileBlocks(attachments []provider.Attachment) (blocks []block) {
	for _, a := range attachments {
		kind := "image"
		if a.IsPDF() {
			kind = "document"
		}
		blocks = append(blocks, block{Type: kind, Source: &source{Type: "base64", MediaType: a.Type, Data: a.Base64()}})
	}
	return blocks
}

// with puts files into a tool's result.
func (b block) with(attachments []provider.Attachment) block {
	if len(attachments) > 0 {
		b.parts = appendText(fileBlocks(attachments), b.Result)
	}
	return b
}
