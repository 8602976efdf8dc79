package pdf

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/requests"

	"github.com/orchard/orchard/internal/testkit/filetest"
)

func TestReadGivesEveryPage(t *testing.T) {
	got, err := Read(t.Context(), filetest.PDF("Invoice 17\nTotal (net): 12.50", "", "Thanks"), t.TempDir())
	want := Content{Pages: 3, Text: "Invoice 17\nTotal (net): 12.50\n\n[page 2 has no text]\n\nThanks"}
	if err != nil || got != want {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestBadFilesNameTheirCause(t *testing.T) {
	for want, data := range map[string][]byte{
		"is damaged":                        filetest.PDF("cut")[:60],
		"is encrypted":                      filetest.EncryptedPDF(),
		"may be a scan":                     filetest.PDF("", ""),
		"1001 pages, and the limit is 1000": filetest.PDF(slices.Repeat([]string{"x"}, MaxPages+1)...),
		"over the limit of 16 MiB":          make([]byte, MaxBytes+1),
	} {
		if text, err := Text(t.Context(), data, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, %v; want an error with %q", text, err, want)
		}
	}
}

func TestTheSandboxHasNoFiles(t *testing.T) {
	path := t.TempDir() + "/real.pdf"
	if err := os.WriteFile(path, filetest.PDF("private"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := inSandbox(t.Context(), "", timeLimit, func(library pdfium.Pdfium) error {
		_, err := library.FPDF_LoadDocument(&requests.FPDF_LoadDocument{Path: &path})
		return err
	})
	if err == nil {
		t.Fatal("PDFium opened a file of the host")
	}
}

func TestWorkThatRunsOutOfTimeFreesItsPlace(t *testing.T) {
	for range atOnce + 1 {
		err := inSandbox(t.Context(), "", time.Millisecond, func(pdfium.Pdfium) error {
			time.Sleep(200 * time.Millisecond)
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), "within the limit") {
			t.Fatalf("got %v", err)
		}
	}
}
