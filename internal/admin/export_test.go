package admin

import (
	"context"
	"time"

	"github.com/relay/relay/internal/outbox/sqlstore"
)

// SetBatchSize lets a few messages take many transactions.
func (a *Admin) SetBatchSize(n int) { a.batchSize = n }

// SetSearch lets a few messages take a long search.
func (a *Admin) SetSearch(stretch int64, limit time.Duration) {
	a.stretch, a.searchTime = stretch, limit
}

// SetSilence shortens how long a view waits for an answer.
func (a *Admin) SetSilence(limit time.Duration) { a.silence = limit }

// View runs work on a view.
func (a *Admin) View(ctx context.Context, work func(context.Context, *sqlstore.View) error) error {
	return a.view(ctx, work)
}

// SetBounds lets a few messages be more than a tenant's status counts, and than Resume holds.
func (a *Admin) SetBounds(n int64) { a.counted, a.held = n, n }
