package main

import (
	"context"
	"math"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/internal/transfer"
)

// listedBatch is the source's record with the target's answer.
type listedBatch struct {
	transfer.Record
	State  transfer.State `json:"state"`
	Detail string         `json:"detail,omitempty"`
}

func transferListCommand(a *app) *cobra.Command {
	var filter transfer.Filter
	command := &cobra.Command{
		Use:   "list [NAME]",
		Short: "List batches, newest first, asking the target about those that are not settled",
		Long: `List the source's batches, the newest first, and ask the target about those that are not settled. A batch's start is
the time of its snapshot, which decides whether it is older than another.`,
		Example: `  relay transfer list
  relay transfer list invoices --unsettled`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeTransfers,
		RunE: func(command *cobra.Command, args []string) error {
			if filter.Limit < 1 {
				return usageErrorf("--limit must be at least 1")
			}
			if len(args) > 0 {
				filter.Transfer = args[0]
			}
			cfg, db, err := a.openSource()
			if err != nil {
				return err
			}
			defer db.Close()
			oneMore := filter
			oneMore.Limit = min(filter.Limit, math.MaxInt-1) + 1
			records, err := transfer.List(command.Context(), db, cfg.Schema, oneMore)
			if err != nil {
				return err
			}
			if len(records) > filter.Limit {
				records = records[:filter.Limit]
				defer say(command.ErrOrStderr(), "There are more: raise --limit.")
			}
			batches := askTargets(command.Context(), cfg, records)
			if a.json {
				return printJSON(command.OutOrStdout(), map[string]any{"batches": batches})
			}
			rows := newTable(command.OutOrStdout(), "", "TRANSFER", "BATCH", "STATE", "ROWS", "STARTED", "LAST ERROR", "DETAIL")
			for _, b := range batches {
				rows.row(b.Transfer, b.Batch, b.State, b.Rows, b.CreatedAt, clip(b.LastError, 60), clip(b.Detail, 70))
			}
			return rows.flush()
		},
	}
	command.Flags().BoolVar(&filter.Unsettled, "unsettled", false, "leave out the batches known to be committed or abandoned")
	command.Flags().IntVar(&filter.Limit, "limit", 100, "list at most this many")
	return command
}

// askTargets asks all targets at once for the state of their batches. A target that fails to answer is not asked again.
func askTargets(ctx context.Context, cfg *config.Config, records []transfer.Record) []listedBatch {
	batches, open := make([]listedBatch, len(records)), map[string][]*listedBatch{}
	for i, record := range records {
		batches[i] = listedBatch{Record: record, State: transfer.State(record.Phase)}
		if record.Phase != transfer.PhaseCommitted && record.Phase != transfer.PhaseAbandoned {
			open[record.Transfer] = append(open[record.Transfer], &batches[i])
		}
	}
	var group errgroup.Group
	for name, unsettled := range open {
		t, failure := openTransfer(cfg, name)
		group.Go(func() error {
			defer t.Close()
			for _, b := range unsettled {
				if failure != nil {
					b.State, b.Detail = transfer.Unresolved, "the target cannot be asked: "+transfer.Summary(failure)
					continue
				}
				status, err := t.Status(ctx, b.Batch)
				if b.State, b.Detail = status.State, status.Detail; transfer.IsUnanswered(err) {
					failure = err
				}
			}
			return nil
		})
	}
	_ = group.Wait() // the goroutines return no errors
	return batches
}
