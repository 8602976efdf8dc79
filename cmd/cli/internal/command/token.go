package command

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/service"
)

// tenantFlag is the value of a --tenant. It refuses an empty name, so that an unset shell variable cannot mean every tenant.
type tenantFlag struct{ tenant *contract.Tenant }

func (f tenantFlag) String() string { return string(*f.tenant) }

func (f tenantFlag) Type() string { return "name" }

func (f tenantFlag) Set(name string) (err error) {
	*f.tenant, err = service.ParseTenant(name)
	return err
}

func bindTenant(cmd *cobra.Command, into *contract.Tenant, usage string) {
	cmd.Flags().Var(tenantFlag{into}, "tenant", usage)
}

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Create, list and revoke the API's bearer tokens",
		Example: "  orch token create shop --role run --tenant acme",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("say what to do: create, list or revoke") },
	}
	cmd.AddCommand(a.createTokenCommand(), a.listTokensCommand(), a.revokeTokenCommand())
	return cmd
}

func (a *app) createTokenCommand() *cobra.Command {
	var (
		role   string
		tenant contract.Tenant
	)
	cmd := &cobra.Command{
		Use:   "create NAME --role run|approve|admin [--tenant T]",
		Short: "Print a new token, this once",
		Long: `Print a new token, alone on standard output. The store keeps only its hash.

  run      starts, follows, answers, steers, stops, cancels and retries runs
  approve  also approves, edits and denies requests
  admin    also retries in other code, from a chosen step or by force`,
		Example: "  TOKEN=$(orch token create shop --role run --tenant acme)",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if role == "" {
				return usagef("give the token a --role: run, approve or admin")
			}
			secret, err := a.service.CreateToken(cmd.Context(), args[0], service.Role(role), tenant)
			if err != nil {
				return err
			}
			return a.print(secret)
		},
	}
	cmd.Flags().StringVar(&role, "role", "", "the token's `role`: run, approve or admin")
	bindTenant(cmd, &tenant, "the `name` of the only tenant for which it acts (default every tenant)")
	return cmd
}

func (a *app) listTokensCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tokens, without their secrets",
		Example: "  orch token list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			tokens, err := a.service.Tokens(cmd.Context())
			if err != nil {
				return err
			}
			rows := [][]string{{"NAME", "ROLE", "TENANT", "CREATED"}}
			for _, t := range tokens {
				rows = append(rows, []string{t.Name, string(t.Role), cmp.Or(string(t.Tenant), "(every)"), t.Created.Local().Format(time.DateTime)})
			}
			return a.printResult(tokens, table(rows))
		},
	}
	a.bindJSON(cmd)
	return cmd
}

func (a *app) revokeTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME",
		Short:   "End a token, on every API process",
		Example: "  orch token revoke shop",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.service.RevokeToken(cmd.Context(), args[0]); err != nil {
				return err
			}
			a.say("revoked the token %q", args[0])
			return nil
		},
	}
}
