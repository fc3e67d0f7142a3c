package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/relay/relay/internal/dialect"
	"github.com/relay/relay/internal/outbox"
	sqlfiles "github.com/relay/relay/sql"
)

// View reads the outbox for an operator. If a lease has run out, the messages in its intent show as in doubt, as they
// will be stored once somebody takes the lease.
type View struct {
	// Now is the source's clock as the view began.
	Now time.Time
	// Restoring says that `relay restored` has begun and not ended.
	Restoring bool
	// Leases has no entry for a destination that no relay or operator has touched.
	Leases map[string]outbox.Lease
	// Answered, if set, is called whenever the source has sent a row or ended a query.
	Answered func()

	store *Store
	in    session
	// abandoned lists the intended messages of leases that have run out.
	abandoned []int64
	// operating lists the destinations of an operator's transaction, and cancelling holds the ids that Named has left out in it.
	operating  []string
	cancelling map[string]bool
	// tenant is set by OfTenant.
	tenant string
}

// View runs work on a view that writes nothing and waits for nobody.
func (s *Store) View(ctx context.Context, work func(*View) error) error {
	return s.pinned(ctx, func(conn *sql.Conn) error {
		end, err := s.engine.beginView(ctx, conn)
		if err != nil {
			return err
		}
		view, err := s.openView(ctx, conn, "")
		if err == nil {
			err = work(view)
		}
		for i := 0; err == nil && i < len(end); i++ {
			err = s.exec(ctx, conn, end[i])
		}
		return err
	})
}

// openView reads one destination's lease, or every one if it is given none.
func (s *Store) openView(ctx context.Context, in session, destination string) (*View, error) {
	v := &View{store: s, in: in, Leases: map[string]outbox.Lease{}}
	if err := s.one(ctx, in, "view_clock", nil, dialect.ScanTime(&v.Now), &v.Restoring); err != nil {
		return nil, err
	}
	return v, v.each(ctx, "view_leases", []any{destination}, v.scanLease)
}

func (v *View) scanLease(rows *sql.Rows) error {
	var name, stored string
	var delivered, rejected, discarded int64
	lease := outbox.Lease{Intended: map[int64]outbox.Suspicion{}}
	err := rows.Scan(&name, dialect.ScanText(&lease.Owner), dialect.ScanTime(&lease.Until), &lease.Paused,
		dialect.ScanText(&stored), dialect.ScanTime(&lease.Breaker.Since), dialect.ScanText(&lease.Breaker.Reason),
		&delivered, &rejected, &discarded, &lease.Purged)
	if err != nil {
		return err
	}
	lease.Settled = map[outbox.State]int64{outbox.Delivered: delivered, outbox.Rejected: rejected, outbox.Discarded: discarded}
	if !lease.Until.After(v.Now) {
		lease.Owner = ""
	}
	intent, err := parseIntent(stored)
	for _, suspicion := range intent.Suspicions() {
		lease.Intended[suspicion.Seq] = suspicion
		if lease.Owner == "" {
			v.abandoned = append(v.abandoned, suspicion.Seq)
		}
	}
	v.Leases[name] = lease
	return err
}

func (v *View) each(ctx context.Context, name sqlfiles.Name, args []any, scan func(*sql.Rows) error) error {
	if v.Answered == nil {
		return v.store.each(ctx, v.in, name, args, scan)
	}
	defer v.Answered()
	return v.store.each(ctx, v.in, name, args, func(rows *sql.Rows) error {
		v.Answered()
		return scan(rows)
	})
}

// applyIntent shows an intended message as being sent if its owner lives, and otherwise as in doubt.
func (v *View) applyIntent(r *outbox.Record) {
	lease := v.Leases[r.Destination]
	suspicion, intended := lease.Intended[r.Seq]
	switch {
	case !intended || r.State.Settled():
	case lease.Owner != "":
		r.BeingSent = true
	default:
		r.Suspect(suspicion)
	}
}
