package request

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"mime/multipart"
	"net/url"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	urlEncodedForm = "application/x-www-form-urlencoded"
	multipartForm  = "multipart/form-data"
)

type field struct{ name, text string }

// encodeForm gives a map as the form that the Content-Type asks for. The type that it gives is empty if there is no form to make.
func encodeForm(raw json.RawMessage, declared string) (body []byte, contentType string, err error) {
	media, _, _ := mime.ParseMediaType(declared) // a bad one declares nothing
	if len(raw) == 0 || media != urlEncodedForm && media != multipartForm {
		return nil, "", nil
	}
	form, err := value.ParseWritten(raw)
	switch {
	case err != nil, form.IsNull(), form.IsText():
		return nil, "", err
	case !form.HasFields():
		return nil, "", fmt.Errorf("the body of a form must be a map or a string, not %s", form.TypeName())
	case effect.FilesIn(form, 1) != nil:
		return nil, "", errors.New("a form cannot upload a file: it would send only the file's name and size")
	}
	var fields []field
	for _, e := range form.Entries() {
		fields = appendFields(fields, e.Key, e.Value)
	}
	if media == multipartForm {
		// Each attempt at a call must send the same bytes, so the boundary is not random.
		return encodeMultipart(fields, fmt.Sprintf("%.20x", sha256.Sum256(raw)))
	}
	pairs := make([]string, len(fields))
	for i, f := range fields {
		pairs[i] = url.QueryEscape(f.name) + "=" + url.QueryEscape(f.text)
	}
	return []byte(strings.Join(pairs, "&")), declared, nil
}

// appendFields repeats the name for a list of plain values, and puts what is nested in brackets, as PHP and Rails read it.
func appendFields(fields []field, name string, v value.Value) []field {
	switch written, isFloat := v.Written(); {
	case v.IsNull():
	case isFloat:
		fields = append(fields, field{name, written})
	case v.HasFields():
		for _, e := range v.Entries() {
			fields = appendFields(fields, name+"["+e.Key+"]", e.Value)
		}
	case v.Kind() == value.KindList:
		for i, item := range v.Items() {
			itemName := name
			if item.HasFields() || item.Kind() == value.KindList || strings.HasSuffix(name, "]") {
				itemName = fmt.Sprintf("%s[%d]", name, i)
			}
			fields = appendFields(fields, itemName, item)
		}
	default:
		fields = append(fields, field{name, v.String()})
	}
	return fields
}

func encodeMultipart(fields []field, boundary string) (body []byte, contentType string, err error) {
	var out bytes.Buffer
	writer := multipart.NewWriter(&out)
	err = writer.SetBoundary(boundary)
	for _, f := range fields {
		err = errors.Join(err, writer.WriteField(f.name, f.text))
	}
	err = errors.Join(err, writer.Close())
	return out.Bytes(), writer.FormDataContentType(), err
}
