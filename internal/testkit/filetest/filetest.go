// Package filetest makes small images and PDFs for tests.
package filetest

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"strings"
)

// PNG makes a picture of this size, whose first pixels are the bytes of mark.
func PNG(width, height int, mark string) []byte {
	picture := image.NewGray(image.Rect(0, 0, width, height))
	copy(picture.Pix, mark)
	var encoded bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&encoded, picture) // a buffer takes everything
	return encoded.Bytes()
}

// PDF makes a page of each text, which must be ASCII.
func PDF(pages ...string) []byte { return withTrailer("", pages) }

// EncryptedPDF makes a PDF that no password opens.
func EncryptedPDF() []byte {
	key := strings.Repeat("ab", 32)
	return withTrailer(fmt.Sprintf("/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%[1]s> >> /ID [<%[1]s> <%[1]s>]", key), []string{"hidden"})
}

var escape = strings.NewReplacer(`\`, `\\`, "(", `\(`, ")", `\)`, "\n", ") Tj T* (")

func withTrailer(trailer string, pages []string) []byte {
	objects := []string{"<< /Type /Catalog /Pages 2 0 R >>", "", "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>"}
	var kids []string
	for _, text := range pages {
		content := "BT /F1 12 Tf 18 TL 72 720 Td (" + escape.Replace(text) + ") Tj ET"
		objects = append(objects, fmt.Sprintf("<< /Length %d >>\nstream\n%s\nendstream", len(content), content))
		objects = append(objects, fmt.Sprintf("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F1 3 0 R >> >> /Contents %d 0 R >>", len(objects)))
		kids = append(kids, fmt.Sprintf("%d 0 R", len(objects)))
	}
	objects[1] = fmt.Sprintf("<< /Type /Pages /Kids [%s] /Count %d >>", strings.Join(kids, " "), len(kids))

	file := []byte("%PDF-1.4\n")
	table := fmt.Appendf(nil, "xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		table = fmt.Appendf(table, "%010d 00000 n \n", len(file))
		file = fmt.Appendf(file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Appendf(file, "%strailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n", table, len(objects)+1, trailer, len(file))
}
