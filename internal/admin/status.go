package admin

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/relay/relay/internal/lineage"
	"github.com/relay/relay/internal/outbox"
	"github.com/relay/relay/internal/outbox/sqlstore"
	"github.com/relay/relay/internal/schedule"
)

// shownKeys is how many blocked keys a status names at each destination.
const shownKeys = 10

// Status is the state of the whole outbox.
type Status struct {
	// Now is the source's clock.
	Now time.Time `json:"now"`
	// Restoring says that `relay restored` has begun and not finished.
	Restoring bool `json:"restoring"`
	// Copy says that the outbox is in another database than it was, and that nothing is sent until an operator says why.
	Copy bool `json:"copy"`
	// RefusedReloads lists the running relays that keep an earlier configuration than the one in their file.
	RefusedReloads []RefusedReload `json:"refused_reloads"`
	// Tenant is set if the figures are those of one tenant. SettledCut then says that it has more settled messages than
	// were counted.
	Tenant     string `json:"tenant,omitempty"`
	SettledCut bool   `json:"settled_cut,omitempty"`
	// Destinations holds, by name, those in the configuration and those that only the outbox knows.
	Destinations []*DestinationStatus `json:"destinations"`
	// Schedules holds those in the configuration and those that a running relay keeps. It is empty for a tenant.
	Schedules []schedule.Status `json:"schedules"`
	// OpenBatches holds some of the batches that are not known to be committed or abandoned: those that need a person first,
	// and then the newest. It is empty for a tenant.
	OpenBatches []sqlstore.OpenBatch `json:"open_batches"`
	// Troubles lists all of the above that needs a person.
	Troubles []Trouble `json:"troubles"`
}

// Status returns the state of every destination. Its cost grows with the backlog, and not with the settled messages.
func (a *Admin) Status(ctx context.Context) (*Status, error) { return a.StatusOf(ctx, "") }

// StatusOf is Status with the figures of one tenant only or, given none, of all.
func (a *Admin) StatusOf(ctx context.Context, tenant string) (*Status, error) {
	if err := checkTenant(tenant); err != nil {
		return nil, err
	}
	status := &Status{Tenant: tenant, Destinations: []*DestinationStatus{}, Schedules: []schedule.Status{}, OpenBatches: []sqlstore.OpenBatch{}}
	l, err := a.examine(ctx)
	if status.Copy = errors.Is(err, lineage.ErrCopy); err != nil && !status.Copy {
		return nil, err
	}
	err = a.view(ctx, func(ctx context.Context, v *sqlstore.View) error {
		status.Now, status.Restoring = v.Now, v.Restoring
		v = v.OfTenant(tenant)
		byName, err := a.survey(ctx, v)
		if err == nil && tenant != "" {
			status.SettledCut, err = a.countSettled(ctx, v, tenant, byName)
		}
		if err != nil {
			return err
		}
		if err := summarizeTenants(ctx, v, byName); err != nil {
			return err
		}
		var blockages map[string]sqlstore.Blockage
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			d := byName[name]
			// Another tenant's stuck message may hold this one's back.
			if blockages == nil && (d.Stuck() > 0 || tenant != "" && !d.OldestAt.IsZero()) {
				if blockages, err = v.Blockages(ctx, shownKeys); err != nil {
					return err
				}
			}
			if err := d.addPauses(ctx, v); err != nil {
				return err
			}
			inFlight, err := v.InFlight(ctx, name)
			if err != nil {
				return err
			}
			d.InFlight = int64(inFlight)
			d.finish(v.Now, blockages[name])
			if err := d.findFailing(ctx, v, tenant); err != nil {
				return err
			}
			d.Forked = lineage.Forked(l, name) && !d.OldestAt.IsZero()
			status.Destinations = append(status.Destinations, d)
		}
		if tenant == "" {
			if status.Schedules, err = a.schedules.Status(ctx, v); err != nil {
				return err
			}
			if status.OpenBatches, err = v.OpenBatches(ctx, math.MaxInt32); err != nil {
				return err
			}
		}
		return a.addReports(ctx, v, status)
	})
	if err != nil {
		return nil, err
	}
	status.chooseBatches()
	status.findTroubles()
	return status, nil
}

// survey counts the messages of every destination that the configuration, a lease or an unsettled message names.
func (a *Admin) survey(ctx context.Context, v *sqlstore.View) (map[string]*DestinationStatus, error) {
	byName := map[string]*DestinationStatus{}
	get := func(name string) *DestinationStatus {
		if byName[name] == nil {
			byName[name] = newDestinationStatus(name, a.destinations[name] != nil, v.Leases[name])
		}
		return byName[name]
	}
	for name := range a.destinations {
		get(name)
	}
	for name := range v.Leases {
		get(name)
	}
	return byName, v.Backlog(ctx, func(group sqlstore.BacklogGroup) { get(group.Destination).add(group) })
}

// countSettled replaces the leases' counts of settled messages by those of a tenant. No counter holds these, so it reads
// the messages, and reports whether there were too many.
func (a *Admin) countSettled(ctx context.Context, v *sqlstore.View, tenant string, byName map[string]*DestinationStatus) (cut bool, err error) {
	for name, d := range byName {
		d.Purged = 0
		for _, state := range stateGroups["settled"] {
			d.Counts[state] -= v.Leases[name].Settled[state]
		}
	}
	left := a.counted
	err = v.Settled(ctx, Filter{Tenant: tenant}, 0, math.MaxInt64, left+1, func(r *outbox.Record) {
		if left--; left >= 0 && byName[r.Destination] != nil {
			byName[r.Destination].Counts[r.State]++
		}
	})
	return left < 0, err
}
