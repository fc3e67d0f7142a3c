package delivery

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/relay/relay/internal/delivery/tuning"
	"github.com/relay/relay/internal/outbox"
)

// rig drives one planner step by step. Its store answers at once, never reports a row as blocked, and releases none.
type rig struct {
	testing.TB
	*Planner
	now  time.Time
	rows []*outbox.Row
	// wakes holds the rows that are backing off or parked.
	wakes map[int64]time.Time
	// firstScope and storedBreaker are the store's.
	firstScope    outbox.Scope
	storedBreaker outbox.Breaker
	// fences, if set, chooses the writes that find the lease lost.
	fences func(*outbox.WriteRequest) bool
	// amend, if set, changes the store's replies, or lets time pass before them.
	amend func(*Call, *Reply)
	// started holds the attempts and lookups that the test has not finished.
	started []*Attempt
	last    Plan
}

var rigTraits = Traits{Endpoint: "east", Window: outbox.Forever}

func rigPolicy() Policy {
	return Policy{
		Lease: 10 * time.Second, PollMin: time.Second, PollMax: time.Second, MaxBytes: 1 << 20, Timeout: time.Second,
		Concurrency: 8, Retry: Retry{MaxAttempts: 3, Initial: time.Second, Max: time.Second, MaxAge: time.Hour, NoJitter: true},
	}
}

// newPlannerAlone returns the planner of a relay's only destination.
func newPlannerAlone(policy Policy) *Planner {
	return NewPlanner(policy, tuning.NewBudget(policy.MaxBytes, 1).Open(func() {}), nil, Observers{})
}

func newRig(t testing.TB, policy Policy, traits Traits) *rig {
	r := &rig{TB: t, Planner: newPlannerAlone(policy), now: time.Unix(1e9, 0), wakes: map[int64]time.Time{}}
	r.Described(r.now, traits, nil)
	return r
}

// enqueue adds a message whose key is the first letter of its id.
func (r *rig) enqueue(id string) *outbox.Row {
	row := &outbox.Row{Message: outbox.Message{Seq: int64(len(r.rows) + 1), ID: id, Key: id[:1]}}
	row.State, r.rows = outbox.Pending, append(r.rows, row)
	return row
}

// settle calls Next until the planner has nothing more to do at this time.
func (r *rig) settle() {
	r.Polled(outbox.PollResult{Ready: true, Free: r.tenure == nil})
	for {
		r.last = r.Next(r.now)
		r.started = append(r.started, slices.Concat(r.last.Sends...)...)
		for _, lookup := range r.last.Lookups {
			r.started = append(r.started, lookup.Attempt)
		}
		if len(r.last.Calls) == 0 {
			return
		}
		for _, call := range r.last.Calls {
			reply := r.answer(call)
			r.Answered(r.now, call, reply)
		}
	}
}

func (r *rig) answer(call *Call) (reply Reply) {
	standing := outbox.Standing{Now: r.now}
	switch {
	case call.Acquire != nil:
		reply.Acquisition = outbox.Acquisition{Standing: standing, Won: true, FirstScope: r.firstScope, Breaker: r.storedBreaker}
	case call.Read != nil && len(call.Read.PayloadsOf) > 0:
		for _, seq := range call.Read.PayloadsOf {
			reply.Rows = append(reply.Rows, r.rows[seq-1])
		}
	case call.Tenants != nil:
		for row := range r.ready {
			if row.Tenant >= call.Tenants.From {
				reply.Tenants = append(reply.Tenants, row.Tenant)
			}
		}
		slices.Sort(reply.Tenants)
		reply.Tenants = slices.Compact(reply.Tenants)
		reply.Tenants = reply.Tenants[:min(len(reply.Tenants), call.Tenants.Limit)]
	case call.Browse != nil:
		for row := range r.ready {
			if call.Browse.Tenant == nil || *call.Browse.Tenant == row.Tenant {
				reply.Stretch = append(reply.Stretch, outbox.Summary{Seq: row.Seq, Key: row.Key, Tenant: row.Tenant, Tried: row.State != outbox.Pending})
			}
		}
	case call.Read != nil:
		taken, excluded := map[string]int{}, map[int64]bool{}
		for _, seq := range call.Read.Exclude {
			excluded[seq] = true
		}
		for row := range r.ready {
			asked := call.Read.Seqs == nil && call.Read.Tenants == nil || slices.Contains(call.Read.Seqs, row.Seq) ||
				slices.Contains(call.Read.Tenants, row.Tenant) && taken[row.Tenant] < call.Read.Each
			if asked && !excluded[row.Seq] && len(reply.Rows) < call.Read.Limit {
				taken[row.Tenant]++
				read := *row
				if limit := call.Read.MaxPayload; limit > 0 && len(row.Payload) > limit {
					read.Payload, read.Unread = nil, len(row.Payload)
				}
				reply.Rows = append(reply.Rows, &read)
			}
		}
	case r.fences != nil && r.fences(call.Write):
		reply.Write = outbox.WriteReply{Standing: standing, Verdict: outbox.Fenced}
	default:
		r.firstScope, r.storedBreaker = cmp.Or(r.firstScope, call.Write.FirstScope), call.Write.Breaker
		for _, update := range call.Write.Updates {
			r.rows[update.Seq-1].Progress, r.wakes[update.Seq] = update.Progress, update.WakeAt
		}
		for _, seq := range call.Write.Park {
			r.wakes[seq] = r.now.AddDate(1, 0, 0)
		}
		reply.Write = outbox.WriteReply{Standing: standing, Verdict: outbox.Written}
	}
	if r.amend != nil {
		r.amend(call, &reply)
	}
	return reply
}

// ready yields the rows that a read can find.
func (r *rig) ready(yield func(*outbox.Row) bool) {
	for _, row := range r.rows {
		if waits := row.State.Settled() || row.State.Stuck() || r.wakes[row.Seq].After(r.now); !waits && !yield(row) {
			return
		}
	}
}

// run lets time pass in small steps. Each attempt ends a step after it began, with the verdict given for its message.
func (r *rig) run(span time.Duration, verdict func(id string) Verdict) {
	for end := r.now.Add(span); r.now.Before(end); {
		r.settle()
		r.now = r.now.Add(100 * time.Millisecond)
		for _, attempt := range r.started {
			r.Finished(r.now, attempt, Outcome{Verdict: verdict(attempt.Message.ID)})
		}
		r.started = nil
	}
	r.settle()
}

func (r *rig) expectStates(want string) {
	r.Helper()
	var got []string
	for _, row := range r.rows {
		got = append(got, fmt.Sprint(row.ID, " ", row.State))
	}
	if fmt.Sprint(got) != "["+want+"]" {
		r.Errorf("got %v, want [%s]", got, want)
	}
}

func (r *rig) isOpen() bool { return !r.shownBreaker().Since.IsZero() }
