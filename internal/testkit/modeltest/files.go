package modeltest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image/png"
	"math"
	"strings"
)

// File is an image or a PDF in a request.
type File struct {
	Type string
	Data []byte
}

// content is a message's string, or its list of parts.
type content struct {
	text  string
	files []File
}

func (c *content) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &c.text) == nil {
		return nil
	}
	var parts []struct {
		Type, Text string
		Image      struct{ URL string } `json:"image_url"`
		File       struct {
			Name string `json:"filename"`
			Data string `json:"file_data"`
		}
	}
	err := json.Unmarshal(data, &parts)
	for i := 0; err == nil && i < len(parts); i++ {
		switch part := parts[i]; {
		case part.Type == "text":
			c.text += part.Text
		case part.Type == "image_url":
			err = c.add(part.Image.URL, "image/")
		case part.Type == "file" && part.File.Name != "":
			err = c.add(part.File.Data, "application/pdf")
		default:
			err = fmt.Errorf("a part of the type %q is not valid", part.Type)
		}
	}
	return err
}

func (c *content) add(url, family string) error {
	kind, encoded, _ := strings.Cut(url, ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !strings.HasPrefix(kind, "data:"+family) {
		return fmt.Errorf("%.40q is not a data URL of %s", url, family)
	}
	c.files = append(c.files, File{Type: strings.TrimPrefix(kind, "data:"), Data: data})
	return nil
}

// VisionTokens counts a prompt as OpenAI documents it for gpt-4o and gpt-4o-mini. It knows PNGs, and
// PDFs that are not compressed, each of whose pages it bills as a picture of a letter sheet besides its text.
func (r Request) VisionTokens() (tokens int64) {
	base, perTile := int64(85), int64(170)
	if strings.HasPrefix(r.Model, "gpt-4o-mini") {
		base, perTile = 2833, 5667
	}
	for _, m := range r.Messages {
		tokens += int64(len(m.Text)/bytesPerToken + 4)
		for _, f := range m.Files {
			if size, err := png.DecodeConfig(bytes.NewReader(f.Data)); err == nil {
				tokens += base + perTile*Tiles(size.Width, size.Height)
			} else {
				tokens += int64(bytes.Count(f.Data, []byte("/Type /Page "))) * (base + perTile*Tiles(1700, 2200))
				tokens += int64(len(f.Data) / bytesPerToken)
			}
		}
	}
	return tokens + int64(len(r.Schema)/bytesPerToken)
}

// Tiles fits an image within 2048 pixels square, brings its shorter side down to 768, and covers it with squares of 512.
func Tiles(width, height int) int64 {
	w, h := float64(width), float64(height)
	scale := min(1, 2048/max(w, h), 768/min(w, h))
	return int64(math.Ceil(math.Floor(w*scale)/512) * math.Ceil(math.Floor(h*scale)/512))
}
