package command

import (
	"github.com/spf13/cobra"

	"github.com/orchard/orchard/compiler/lsp"
)

func (a *app) lspCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "lsp",
		Short:   "Serve an editor by the Language Server Protocol",
		Example: "  orch lsp",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return lsp.Serve(cmd.Context(), a.In, a.Out, a.service.Packs.Catalog())
		},
	}
}
