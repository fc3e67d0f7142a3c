package admin

import (
	"context"
	"slices"
	"time"

	"github.com/relay/relay/internal/outbox/sqlstore"
)

// batchesPerPage is how many transactions' worth of matches an erase reads at a time.
const batchesPerPage = 20

// erasure chooses what an erase takes: the messages that the request names or matches, and their relatives. Those are
// their results and copies, the originals of copies, and the relatives of all these in turn. A result does not lead back
// to the message that it tells of.
type erasure struct {
	*Plan
	view *sqlstore.View
	// seen holds the messages that have been dealt with.
	seen map[identity]bool
	// linked holds the ids that have a relative, and keptRelatives those that were judged as one.
	linked, keptRelatives map[string]bool
	// unfollowed lists the messages whose relatives have yet to be found.
	unfollowed []member
	// gone lists the named ids that no kept message has, and beyond those that the limit leaves out.
	gone, beyond []string
	// untakable holds the filter's matches that are erased already, or unsettled. No limit is what leaves these out.
	untakable map[string]bool
}

func (p *Plan) chooseToErase(ctx context.Context, v *sqlstore.View) (err error) {
	e := &erasure{Plan: p, view: v, seen: map[identity]bool{}, linked: map[string]bool{}, keptRelatives: map[string]bool{}, untakable: map[string]bool{}}
	ids := distinct(p.request.IDs)
	if len(ids) == 0 {
		if ids, err = e.matching(ctx); err != nil {
			return err
		}
	}
	if err := e.takeChosen(ctx, ids); err != nil {
		return err
	}
	chosen := p.targets
	p.targets = nil
	if err := e.takeRelatives(ctx); err != nil {
		return err
	}
	// An erased message matches no error, so the relatives go first: a run that is stopped leaves the way to the rest.
	sortTargets(p.targets)
	sortTargets(chosen)
	p.targets = append(p.targets, chosen...)
	return e.countTheRest(ctx)
}

// matching returns the ids of all the messages that match the filter, in the order of a list.
func (e *erasure) matching(ctx context.Context) (ids []string, err error) {
	s := search{Admin: e.admin, filter: e.request.Filter, limit: batchesPerPage * e.admin.batchSize, endBy: time.Now().Add(viewTimeout)}
	for more := true; more && err == nil; more = s.page.Next != "" {
		err = s.run(ctx, e.view)
		for _, m := range s.page.Messages {
			if ids = append(ids, m.ID); !m.Takes(Erase) {
				e.untakable[m.ID] = true
			}
		}
	}
	return distinct(ids), err
}

// takeChosen judges the request's own messages. The limit counts only these, so that none is parted from its relatives.
func (e *erasure) takeChosen(ctx context.Context, ids []string) (err error) {
	var subjects map[string]Subject
	for i, id := range ids {
		if e.request.Limit > 0 && len(e.targets) == e.request.Limit {
			e.beyond = ids[i:]
			break
		}
		if size := e.admin.batchSize; i%size == 0 {
			if subjects, err = readSubjects(ctx, e.view, e.request.Filter, ids[i:min(i+size, len(ids))]); err != nil {
				return err
			}
		}
		s := subjects[id]
		if s.Record == nil && e.request.Filter.IsZero() {
			e.gone = append(e.gone, id)
			e.follow(member{identity: identity{id: id}})
			continue
		}
		e.take(e.judge(id, s, e.view.Now))
		if s.Record != nil && s.Matches {
			e.follow(keptMember(s.Record))
		}
	}
	return nil
}

func (e *erasure) take(judged verdict) {
	if e.admits(judged, 0, e.view.Now) {
		e.addTarget(judged, e.view.Now)
	}
}

// countTheRest accounts for the ids that were not judged. Retention has done the job for one that is gone, but an id of
// which there is no trace may be mistyped.
func (e *erasure) countTheRest(ctx context.Context) error {
	for _, id := range e.gone {
		why := AlreadyDone
		if !e.linked[id] {
			retiredFrom, err := e.view.DestinationOfRetired(ctx, id)
			if err != nil {
				return err
			}
			if retiredFrom == "" {
				why = NotFound
			}
		}
		e.take(verdict{id: id, Decision: Decision{Why: why}})
	}
	left := len(slices.DeleteFunc(e.beyond, func(id string) bool { return e.keptRelatives[id] || e.untakable[id] }))
	e.Preview.BeyondLimit, e.leftOut.BeyondLimit = left, left
	return nil
}
