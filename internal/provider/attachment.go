package provider

import (
	"encoding/base64"

	"github.com/orchard/orchard/internal/core/effect"
)

// Attachment is an image or a PDF, with its bytes, as a request has it.
type Attachment struct {
	effect.File
	Data []byte
}

// Base64 gives the bytes as providers take them.
func (a Attachment) Base64() string { return base64.StdEncoding.EncodeToString(a.Data) }

// DataURL gives the bytes with their type.
func (a Attachment) DataURL() string { return "data:" + a.Type + ";base64," + a.Base64() }
