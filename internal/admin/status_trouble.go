package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/relay/relay/internal/outbox"
	"github.com/relay/relay/internal/outbox/sqlstore"
)

const (
	// causesTried bounds the queries that look for a failing message.
	causesTried = 3
	// shownBatches is how many open batches a status lists. One that has no error needs a person after longBatch.
	shownBatches, longBatch = 20, 3 * time.Hour
)

// Failing tells of the largest group of messages that are being retried for one cause.
type Failing struct {
	// Since is when the oldest of them began to fail.
	Since    time.Time `json:"since"`
	Reason   string    `json:"reason"`
	Messages int64     `json:"messages"`
}

// findFailing passes over a group that has only been replayed, and so still has the error from before.
func (d *DestinationStatus) findFailing(ctx context.Context, v *sqlstore.View, tenant string) error {
	tried := 0
	for _, cause := range d.Causes {
		if cause.State != outbox.Retrying || d.Breaker != nil || d.Failing != nil || tried == causesTried {
			continue
		}
		tried++
		var oldest []string
		filter := Filter{Destination: d.Name, Tenant: tenant, States: []outbox.State{outbox.Retrying}, Cause: cause.Error}
		if err := v.Unsettled(ctx, filter, 0, 1, func(r *outbox.Record) { oldest = append(oldest, r.ID) }); err != nil {
			return err
		}
		records, err := v.Named(ctx, Filter{}, oldest...)
		if err != nil {
			return err
		}
		for _, r := range records {
			if since := failingSince(timeline(r)); !since.IsZero() {
				d.Failing = &Failing{since, cause.Error, cause.Count}
			}
		}
	}
	return nil
}

// failingSince returns the time of the first attempt since an operator last acted.
func failingSince(events []Event) (since time.Time) {
	for _, e := range events {
		if e.Kind == OperatorEvent {
			since = time.Time{}
		} else if since.IsZero() {
			since = e.At
		}
	}
	return since
}

// Trouble is something that needs a person.
type Trouble struct {
	// Subject names a destination or a transfer, or is empty for the whole outbox.
	Subject string `json:"subject"`
	Problem string `json:"problem"`
}

// findTroubles leaves out what somebody chose, such as a pause, and retries that may yet succeed.
func (s *Status) findTroubles() {
	s.Troubles = []Trouble{}
	add := func(applies bool, subject, format string, args ...any) {
		if applies {
			s.Troubles = append(s.Troubles, Trouble{subject, fmt.Sprintf(format, args...)})
		}
	}
	add(s.Restoring, "", "a restore is unfinished")
	add(s.Copy, "", "nothing is sent, since the outbox is in another database than it was")
	add(len(s.RefusedReloads) > 0, "", "a relay has refused its configuration")
	for _, d := range s.Destinations {
		add(d.Stuck() > 0, d.Name, "stuck messages: %d", d.Stuck())
		if d.Halted() {
			add(true, d.Name, "its breaker is open: %s", d.Breaker.Reason)
		}
		add(d.TenantsFailing > 0, d.Name, "failing tenants: %d", d.TenantsFailing)
		add(d.Unattended(), d.Name, "messages wait, and no relay serves it")
	}
	for _, schedule := range s.Schedules {
		add(schedule.Detail != "", schedule.Transfer, "its schedule is %s", schedule.State)
	}
	for _, b := range s.OpenBatches {
		add(s.needsPerson(b), b.Transfer, "batch %s is unfinished", b.Batch)
	}
}

func (s *Status) needsPerson(b sqlstore.OpenBatch) bool {
	return b.LastError != "" || s.Now.Sub(b.StartedAt) > longBatch
}

// chooseBatches keeps as many as are shown, so that those that are merely running hide none that is in trouble.
func (s *Status) chooseBatches() {
	troubled := slices.DeleteFunc(slices.Clone(s.OpenBatches), func(b sqlstore.OpenBatch) bool { return !s.needsPerson(b) })
	all := slices.Concat(troubled, slices.DeleteFunc(s.OpenBatches, s.needsPerson))
	s.OpenBatches = append(s.OpenBatches[:0], all[:min(len(all), shownBatches)]...)
}

// Unattended reports whether messages wait for a relay that is not there.
func (d *DestinationStatus) Unattended() bool {
	return d.Unserved || d.Owner == "" && !d.Paused && d.HasWork()
}
