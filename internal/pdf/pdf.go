// Package pdf reads the text of PDFs. PDFium does the work, as WebAssembly that has no file system.
package pdf

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/klippa-app/go-pdfium"
	pdfiumerrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
)

// The limits on one PDF.
const (
	MaxBytes = 16 << 20
	MaxPages = 1000
	MaxText  = 8 << 20 // in bytes
)

// ErrNoText is for a PDF whose pages are only pictures.
var ErrNoText = errors.New("the PDF has no text, so it may be a scan, which only a model that takes PDFs can read")

var (
	errDamaged   = fmt.Errorf("the PDF is damaged, or needs more than %d MiB of memory", maxMemory>>20)
	errEncrypted = errors.New("the PDF is encrypted, and needs a password")
	errLongText  = fmt.Errorf("the PDF's text is over the limit of %d MiB", MaxText>>20)
)

// Content is what was read in a PDF.
type Content struct {
	Pages int
	Text  string // empty if no page has any
}

// Is reports whether data begins as a PDF does.
func Is(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(data, "\xef\xbb\xbf \t\r\n"), []byte("%PDF-"))
}

// Text is Read for one who needs the text, so it fails with ErrNoText if there is none.
func Text(ctx context.Context, data []byte, home string) (string, error) {
	content, err := Read(ctx, data, home)
	if err == nil && content.Text == "" {
		err = ErrNoText
	}
	return content.Text, err
}

// Read reads a PDF. A process's first call compiles PDFium, and keeps the result in the data folder home, if that is not empty.
func Read(ctx context.Context, data []byte, home string) (content Content, err error) {
	if len(data) > MaxBytes {
		return Content{}, fmt.Errorf("the PDF is over the limit of %d MiB", MaxBytes>>20)
	}
	err = inSandbox(ctx, home, timeLimit, func(library pdfium.Pdfium) error {
		content, err = readPages(library, data)
		return err
	})
	if err != nil {
		return Content{}, err
	}
	return content, nil
}

func readPages(library pdfium.Pdfium, data []byte) (Content, error) {
	opened, err := library.OpenDocument(&requests.OpenDocument{File: &data})
	if errors.Is(err, pdfiumerrors.ErrPassword) || errors.Is(err, pdfiumerrors.ErrSecurity) {
		return Content{}, errEncrypted
	}
	if err != nil {
		return Content{}, errDamaged
	}
	counted, err := library.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil || counted.PageCount < 1 {
		return Content{}, errDamaged
	}
	if counted.PageCount > MaxPages {
		return Content{}, fmt.Errorf("the PDF has %d pages, and the limit is %d", counted.PageCount, MaxPages)
	}
	pages, room, hasText := make([]string, counted.PageCount), MaxText, false
	for i := range pages {
		if pages[i], err = pageText(library, opened.Document, i); err != nil {
			return Content{}, err
		}
		if pages[i] == "" {
			pages[i] = fmt.Sprintf("[page %d has no text]", i+1) // so that nobody takes the rest for the whole
		} else {
			hasText = true
		}
		room -= len(pages[i])
		if room < 0 {
			return Content{}, errLongText
		}
	}
	if !hasText {
		return Content{Pages: len(pages)}, nil
	}
	return Content{Pages: len(pages), Text: strings.Join(pages, "\n\n")}, nil
}

// tidy mends PDFium's line ends, and the marks that it writes for a hyphen at the end of a line.
var tidy = strings.NewReplacer("\r\n", "\n", "\ufffe", "-", "\x02", "-", "\x00", "")

// pageText avoids the library's GetPageText, which makes a call into WebAssembly for each character.
func pageText(library pdfium.Pdfium, document references.FPDF_DOCUMENT, index int) (string, error) {
	page := requests.Page{ByIndex: &requests.PageByIndex{Document: document, Index: index}}
	loaded, err := library.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: page})
	if err != nil {
		return "", errDamaged
	}
	counted, err := library.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: loaded.TextPage})
	if err != nil || counted.Count < 0 {
		return "", errDamaged
	}
	if counted.Count > MaxText {
		return "", errLongText
	}
	text := ""
	if counted.Count > 0 {
		got, err := library.FPDFText_GetText(&requests.FPDFText_GetText{TextPage: loaded.TextPage, Count: counted.Count})
		if err != nil {
			return "", errDamaged
		}
		text = strings.TrimSpace(tidy.Replace(got.Text))
	}
	if _, err := library.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: loaded.TextPage}); err != nil {
		return "", errDamaged
	}
	return text, nil
}
