package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/relay/relay/internal/admin"
)

// ticketFlags let one command preview an action, and a later one confirm it.
type ticketFlags struct{ from, to string }

func (f *ticketFlags) add(command *cobra.Command) {
	command.Flags().Var(givenText{&f.to}, "save-ticket", "with --dry-run, write what it found to `FILE`, for --ticket")
	command.Flags().Var(givenText{&f.from}, "ticket", "take only the messages of the dry run that wrote `FILE`, unchanged since, and once")
}

// read returns the ticket that is to be confirmed, if there is one.
func (f *ticketFlags) read(dryRun bool) (string, error) {
	if f.to != "" && !dryRun {
		return "", usageErrorf("--save-ticket needs --dry-run")
	}
	if f.from == "" {
		return "", nil
	}
	ticket, err := os.ReadFile(f.from)
	switch {
	case err != nil:
		return "", usageErrorf("--ticket: %w", err)
	case len(ticket) == 0:
		return "", usageErrorf("--ticket: %s is empty", f.from)
	}
	return string(ticket), nil
}

// save writes the preview's ticket to its file. It overwrites the file even if the preview has no ticket, so that an older
// one is not confirmed by mistake.
func (f *ticketFlags) save(plan *admin.Plan) error {
	if f.to == "" {
		return nil
	}
	ticket := plan.Ticket()
	if err := os.WriteFile(f.to, []byte(ticket), 0o600); err != nil {
		return fmt.Errorf("--save-ticket: %w", err)
	}
	if ticket == "" {
		return fmt.Errorf("--save-ticket: a ticket cannot hold so many messages; take %d at a time, counting the results and copies that an erase adds", admin.TicketMessages)
	}
	return nil
}
