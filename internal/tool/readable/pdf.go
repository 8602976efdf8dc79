package readable

import (
	"context"
	"fmt"

	"github.com/orchard/orchard/internal/pdf"
	"github.com/orchard/orchard/internal/tool/egress"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

func readPDF(ctx context.Context, page Page, response *egress.Response) (_ Page, err error) {
	if page.Text, err = pdf.Text(ctx, response.Body, toolenv.From(ctx).Home); err != nil {
		return Page{}, fmt.Errorf("cannot read what %s sent: %w", response.URL.Host, err)
	}
	return page, nil
}
