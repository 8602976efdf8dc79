package effect

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

// PDF is the Type of a File that is not an image.
const PDF = "application/pdf"

// File refers to an image or a PDF in the store. Anybody can write one, so a worker checks it against what is stored.
type File struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Size int64  `json:"size"`
	Hash string `json:"hash"`

	Width    int64 `json:"width"` // of an image, in pixels
	Height   int64 `json:"height"`
	Pages    int64 `json:"pages"` // of a PDF
	TextSize int64 `json:"text_size"`
}

const (
	maxFileName = 255
	// maxFileNumber is far above any real file's, and keeps sums of made-up numbers from overflowing.
	maxFileNumber = 1 << 26
)

// IsPDF tells a PDF from an image.
func (f File) IsPDF() bool { return f.Type == PDF }

// Value gives the file as a program sees it.
func (f File) Value() value.Value {
	text := func(key, s string) value.Entry { return value.Entry{Key: key, Value: value.Str(s)} }
	number := func(key string, n int64) value.Entry { return value.Entry{Key: key, Value: value.Int(n)} }
	return value.Map(text("name", f.Name), text("type", f.Type), number("size", f.Size), text("hash", f.Hash),
		number("width", f.Width), number("height", f.Height), number("pages", f.Pages), number("text_size", f.TextSize))
}

// FileOf reads a value that has the shape of a file.
func FileOf(v value.Value) (File, bool) {
	if !v.HasFields() || v.Get("hash").Kind() != value.KindStr {
		return File{}, false
	}
	fits := v.Get("name").Kind() == value.KindStr && !v.Get("size").IsNull()
	text := func(key string) string { return value.Clip(v.Get(key).Str(), maxFileName) }
	number := func(key string) int64 {
		n := v.Get(key)
		fits = fits && (n.IsNull() || n.Kind() == value.KindInt && n.Int() >= 0 && n.Int() <= maxFileNumber)
		return n.Int()
	}
	f := File{
		Name: text("name"), Type: text("type"), Size: number("size"), Hash: text("hash"),
		Width: number("width"), Height: number("height"), Pages: number("pages"), TextSize: number("text_size"),
	}
	return f, fits && (f.IsPDF() || strings.HasPrefix(f.Type, "image/"))
}

// FilesIn finds the first few different files at any depth of a value.
func FilesIn(v value.Value, most int) []File { return appendFiles(nil, v, most) }

func appendFiles(files []File, v value.Value, most int) []File {
	// Other systems describe files with the four plain fields too, but they have no text_size.
	if f, ok := FileOf(v); ok && !v.Get("text_size").IsNull() {
		if len(files) < most && !slices.Contains(files, f) {
			files = append(files, f)
		}
	} else if v.HasFields() || v.Kind() == value.KindList || v.Kind() == value.KindVariant {
		for _, item := range v.Items() {
			files = appendFiles(files, item, most)
		}
	}
	return files
}

const (
	// pictureWeight is the text, in bytes, that takes about as much of a window as an image or a page.
	pictureWeight = 4800
	// fileOverhead and pageOverhead bound the tokens of the words around a file, and around each page.
	fileOverhead = 256
	pageOverhead = 32
	// pageSide is the most pixels that a provider is taken to give each side of a page.
	pageSide = 2048
)

// Weight is a file's part of Message.Size. It is only a guess, for which a reservation puts Sight.Tokens.
func (f File) Weight() int64 { return max(f.Pages, 1)*pictureWeight + f.TextSize }

// Sight is which files a model takes, and how it bills for a picture: by tiles, or else by patches.
type Sight struct {
	NoImages bool `json:"no_images,omitempty"` // it is known to take none
	PDFs     bool `json:"pdfs,omitempty"`      // otherwise it gets a PDF's text

	Base    int64 `json:"base,omitempty"`     // tokens for any picture
	PerTile int64 `json:"per_tile,omitempty"` // for each 512 pixels square, once it is within 2048 by 768

	Patch      int64 `json:"patch,omitempty"`       // the side of a patch, in pixels
	PerHundred int64 `json:"per_hundred,omitempty"` // tokens for a hundred patches
	MaxPatches int64 `json:"max_patches,omitempty"`
}

// Tokens bounds what a file adds to a prompt.
func (s Sight) Tokens(f File) int64 {
	words := fileOverhead + 2*int64(len(f.Name))
	switch {
	case !f.IsPDF():
		return words + s.picture(f.Width, f.Height)
	case s.PDFs:
		return words + f.TextSize + f.Pages*(pageOverhead+s.picture(pageSide, pageSide))
	}
	return words + f.TextSize
}

func (s Sight) picture(width, height int64) int64 {
	const tileSide, longSide, shortSide = 512, 2048, 768
	if s.Patch == 0 {
		long, short := min(max(width, height), longSide), min(width, height, shortSide)
		return s.Base + s.PerTile*divideUp(long, tileSide)*divideUp(short, tileSide)
	}
	patches := min(divideUp(width, s.Patch)*divideUp(height, s.Patch), s.MaxPatches)
	return s.Base + divideUp(patches*s.PerHundred, 100)
}

func divideUp(n, by int64) int64 { return (n + by - 1) / by }

// Showing comes with a ModelCall whose conversation has files, so that they go in the form that was reserved for.
type Showing struct {
	Sight  Sight `json:"sight"`
	Prompt int64 `json:"prompt"` // in tokens, at most
}

// FilesOf lists the files of messages, in order.
func FilesOf(messages []Message) (files []File) {
	for _, m := range messages {
		files = append(files, m.Files...)
	}
	return files
}
