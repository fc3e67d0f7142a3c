package admin_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/relay/relay/internal/admin"
	"github.com/relay/relay/internal/dialect"
	"github.com/relay/relay/internal/outbox"
	"github.com/relay/relay/internal/outbox/sqlstore"
)

func (w *world) enqueueFor(tenant, key string, shorts ...string) {
	w.Helper()
	for _, id := range w.ids(shorts...) {
		w.db.MustExec(w, "INSERT INTO {schema}.messages (destination, tenant, ordering_key, message_id, payload) VALUES (?, NULLIF(?, ''), NULLIF(?, ''), ?, '1')",
			w.name, tenant, key, id)
	}
}

// leave records a failed attempt of each message. A retrying one waits an hour for its next.
func (w *world) leave(state outbox.State, shorts ...string) {
	w.Helper()
	w.must(w.store.Operate(w.Context(), w.name, func(o *sqlstore.Operator) error {
		records, err := o.Named(w.Context(), admin.Filter{}, w.ids(shorts...)...)
		var changes outbox.Changes
		for _, r := range records {
			u := r.Update()
			u.State, u.Attempts, u.History = state, u.Attempts+1, u.History.With(outbox.Try{At: o.Now, Verdict: "in_doubt", State: state})
			if state == outbox.Retrying {
				u.WakeAt, u.LastError = o.Now.Add(time.Hour), "HTTP 503"
				u.Doubt = outbox.Doubt{Since: o.Now, ResendUntil: o.Now.Add(2 * time.Hour), QuietAt: o.Now.Add(time.Minute)}
			}
			changes.Updates = append(changes.Updates, u)
		}
		return errors.Join(err, o.Apply(w.Context(), &changes))
	}))
}

// openBreakers acts as an owner that has been told to wait an hour for these tenants. "" is the destination.
func (w *world) openBreakers(tenants ...string) {
	w.Helper()
	won, err := w.store.Acquire(w.Context(), outbox.AcquireRequest{Destination: w.name, Owner: "owner", Lease: time.Hour})
	w.must(err)
	write := &outbox.WriteRequest{Destination: w.name, Owner: "owner", Epoch: won.Epoch, Step: 1, Revision: won.Revision, Lease: time.Hour}
	breaker := outbox.Breaker{Since: won.Now, Reason: "HTTP 429"}
	for _, name := range tenants {
		write.Tenants = append(write.Tenants, outbox.TenantState{Name: name, Breaker: breaker, WaitUntil: won.Now.Add(time.Hour)})
	}
	if slices.Contains(tenants, "") {
		write.Breaker = breaker
	}
	w.expectWrite(write, outbox.Written)
}

func (w *world) of(tenant string) admin.PauseRequest {
	return admin.PauseRequest{Destination: w.name, Tenant: tenant, Author: ada}
}

func (w *world) pauseTenant(tenant string) *admin.PauseReport {
	w.Helper()
	report, err := w.Pause(w.Context(), w.of(tenant))
	w.must(err)
	return report
}

func (w *world) resumeAs(request admin.PauseRequest) *admin.PauseReport {
	w.Helper()
	report, err := w.Resume(w.Context(), request, nil)
	w.must(err)
	return report
}

// expectTrouble checks the status's tenants, each as its name, its troubles, and how many messages wait and are stuck.
func (w *world) expectTrouble(want ...string) {
	w.Helper()
	var got []string
	for _, t := range w.status().Tenants {
		text := t.Name
		if t.Paused {
			text += " paused"
		}
		if t.Failing() {
			text += " failing"
		}
		got = append(got, fmt.Sprintf("%s %d/%d", text, t.Waiting, t.Stuck))
	}
	w.equal("the tenants in trouble", got, want)
}

func TestAPausedTenantsMessagesAreLeftOutOfTheAgeThatAlerts(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.enqueueFor("held", "", "old")
		w.pauseTenant("held")
		w.openBreakers("failing")
		time.Sleep(10 * time.Millisecond) // an age is rounded to milliseconds
		if d := w.status(); d.OldestAgeSeconds == 0 || d.UnpausedAgeSeconds != 0 {
			w.Errorf("the ages are %v and %v", d.OldestAgeSeconds, d.UnpausedAgeSeconds)
		}
		for short, tenant := range map[string]string{"a": "failing", "b": "Held", "c": ""} {
			w.enqueueFor(tenant, "", short)
			time.Sleep(10 * time.Millisecond)
			if d := w.status(); d.UnpausedAgeSeconds == 0 || d.UnpausedAgeSeconds >= d.OldestAgeSeconds {
				w.Errorf("with a message of %q the ages are %v and %v", tenant, d.OldestAgeSeconds, d.UnpausedAgeSeconds)
			}
			w.act(admin.Discard, short)
		}
	})
}

func TestStatusShowsTheTenantsInTroubleWorstFirst(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.enqueueFor("healthy", "", "h")
		w.enqueueFor("small", "", "s")
		w.enqueueFor("large", "", "l0", "l1")
		w.enqueueFor("stuck", "", "d0", "d1", "d2")
		w.enqueueFor("held", "k", "p")
		w.enqueueFor("healthy", "k", "behind")
		w.enqueueFor("", "", "nobody's")
		w.leave(outbox.Dead, "d0", "d1", "nobody's")
		w.openBreakers("small", "large", "drained")
		w.pauseTenant("held")
		w.expectTrouble("large failing 2/0", "small failing 1/0", "stuck 1/2", "held paused 1/0")

		d := w.status()
		w.equal("the counts", []int{d.TenantsInTrouble, d.TenantsFailing, d.TenantsStuck, d.TenantsPaused}, []int{4, 2, 1, 1})
		w.equal("the destination's own state", []bool{d.Paused, d.Pause != nil, d.Breaker != nil}, []bool{false, false, false})
		large := d.Tenants[0]
		w.equal("the cause and the wait", []any{large.Breaker.Reason, large.WaitUntil.Sub(large.Breaker.Since)}, []any{"HTTP 429", time.Hour})
		w.equal("who paused", d.Tenants[3].Pause.Actor, ada.Actor)

		for short, want := range map[string][2]string{
			"p": {`for its tenant "held" to be resumed`, "held"}, "behind": {`waits for its tenant "held"`, "held"},
			"s": {`asked of its tenant "small": HTTP 429`, "small"}, "h": {"for its turn", ""},
		} {
			if m := w.show(short); !strings.Contains(m.Waiting, want[0]) || (m.Hold == nil) != (want[1] == "") || m.Hold != nil && m.Hold.Tenant != want[1] {
				w.Errorf("%s waits %q, held by %+v", short, m.Waiting, m.Hold)
			}
		}
		w.act(admin.Discard, "s")
		w.expectTrouble("large failing 2/0", "stuck 1/2", "held paused 1/0")
	})
}

func TestStatusListsAFewTenantsAndTheListHasAll(t *testing.T) {
	eachWorld(t, func(w *world) {
		names := numbered("t", 10, 23)
		for _, name := range names {
			w.enqueueFor(name, "", name)
		}
		w.openBreakers(names...)
		d := w.status()
		w.equal("shown and counted", []int{len(d.Tenants), d.TenantsFailing}, []int{10, 13})
		var listed []string
		for request, more := (admin.TenantsRequest{Destination: w.name, Limit: 6}), true; more; more = request.Skip != 0 {
			page, err := w.Tenants(w.Context(), request)
			w.must(err)
			for _, t := range page.Tenants {
				listed = append(listed, t.Name)
			}
			request.Skip = page.Next
		}
		w.equal("the list", listed, names)
	})
}

func TestTheStatusOfATenantCountsOnlyItsMessages(t *testing.T) {
	eachWorld(t, func(w *world) {
		mine := w.name + "é"
		w.enqueueFor("other", "shared", "head", "theirs")
		w.enqueueFor("other", "own", "alone")
		w.enqueueFor(mine, "shared", "behind")
		w.enqueueFor(mine, "", "done0", "done1", "later")
		w.enqueueFor("other", "", "done2")
		w.leave(outbox.Dead, "head", "alone")
		w.leave(outbox.Delivered, "done0", "done1", "done2")
		w.leave(outbox.Retrying, "later")
		w.intendAndVanish(time.Hour)
		status := func() (*admin.Status, *admin.DestinationStatus) {
			all, err := w.StatusOf(w.Context(), mine)
			w.must(err)
			return all, all.Destinations[slices.IndexFunc(all.Destinations, func(d *admin.DestinationStatus) bool { return d.Name == w.name })]
		}
		all, d := status()
		w.equal("pending, retrying, dead and delivered",
			[]int64{d.Counts[outbox.Pending], d.Counts[outbox.Retrying], d.Counts[outbox.Dead], d.Counts[outbox.Delivered]}, []int64{1, 1, 0, 2})
		w.equal("blocked keys and messages, delayed, in flight", []int64{d.BlockedKeys, d.BlockedMessages, d.Delayed, d.InFlight}, []int64{1, 1, 1, 1})
		w.equal("causes, tenants in trouble, cut", []any{len(d.Causes), d.TenantsInTrouble, all.SettledCut}, []any{1, 0, false})
		w.equal("in flight at a pause", w.pauseTenant(mine).InFlight, 1)
		left, err := w.Drain(w.Context(), w.name, "idle", patience)
		w.equal("in flight for an idle tenant", []any{left, err}, []any{0, nil})

		w.SetBounds(1)
		all, d = status()
		w.equal("a count that was cut", []any{d.Counts[outbox.Delivered], all.SettledCut}, []any{int64(1), true})
	})
}

func TestAMistypedTenantIsNotTakenForTheRealOne(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.enqueueFor("acme", "", "a")
		w.enqueueFor("idle", "", "i")
		w.leave(outbox.Delivered, "i")
		for _, name := range []string{"acme ", " ", " acme", "acme\r", "\ufeffacme", "\t", "Acme", "IDLE", "\xff", strings.Repeat("a", 129)} {
			_, pauseErr := w.Pause(w.Context(), w.of(name))
			_, resumeErr := w.Resume(w.Context(), w.of(name), nil)
			for _, err := range []error{pauseErr, resumeErr} {
				if !errors.Is(err, admin.ErrInvalid) && !errors.Is(err, admin.ErrNotFound) {
					w.Errorf("%q: got %v", name, err)
				}
			}
		}
		if _, err := w.Plan(w.Context(), admin.Request{Action: admin.Discard, Filter: admin.Filter{Tenant: " "}, Author: ada}); !errors.Is(err, admin.ErrInvalid) {
			w.Errorf("a discard for a blank tenant: %v", err)
		}
		w.expectTrouble()
		w.equal("audited", len(w.audit(admin.AuditFilter{})), 0)

		w.equal("whether a tenant with only settled messages is unknown", w.pauseTenant("idle").UnknownTenant, false)
		for range 2 {
			if report := w.pauseTenant("acne"); !report.UnknownTenant || !strings.Contains(report.Warnings[0], `did you mean "acme"`) {
				w.Fatalf("%+v", report)
			}
		}
		sure := w.of("ACME")
		sure.Sure = true
		_, err := w.Pause(w.Context(), sure)
		w.must(err)
		w.resumeAs(w.of("acne"))
		w.expectTrouble("ACME paused 0/0", "idle paused 0/0")
		w.equal("whether the destination is paused", w.status().Paused, false)
	})
}

func TestResumeEndsTheWaitsOfATenantOrOfAll(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.SetBatchSize(2)
		w.SetBounds(3)
		w.enqueueFor("a", "", "a0", "a1", "a2", "a3", "dead")
		w.enqueueFor("b", "", "b0")
		w.enqueueFor("held", "", "h0")
		w.enqueueFor("", "", "n0")
		w.db.MustExec(w, "INSERT INTO {schema}.messages (destination, tenant, message_id, payload, deliver_at) VALUES (?, 'a', ?, '1', '"+
			dialect.FormatTime(time.Now().Add(time.Hour))+"')", w.name, w.id("scheduled"))
		w.leave(outbox.Retrying, "a0", "a1", "a2", "a3", "b0", "h0", "n0")
		w.leave(outbox.Dead, "dead")
		w.openBreakers("a", "b", "held", "")
		w.pauseTenant("held")
		before, dead, scheduled := w.show("a3").Message, w.show("dead").Message, w.show("scheduled").Message

		request := w.of("a")
		for _, request.DryRun = range []bool{true, false} {
			w.equal("delayed before", w.status().Delayed, int64(7))
			report := w.resumeAs(request)
			w.equal("changed, breakers, woken, and the destination's breaker",
				[]any{report.Changed, report.Breakers, report.Woken, report.DestinationFailing}, []any{false, 1, 4, true})
		}
		w.expectTrouble("b failing 1/0", "held paused failing 1/0", "a 4/1")
		d := w.status()
		w.equal("what is left", []any{d.Delayed, d.Breaker != nil, d.WaitUntil.IsZero()}, []any{int64(3), true, false})
		after := w.show("a3").Message
		before.NextAt = after.NextAt
		w.equal("a woken message, but for its time", after, before)

		report := w.resumeAs(w.of(""))
		w.equal("breakers, woken and still paused", []int{report.Breakers, report.Woken, report.TenantsPaused}, []int{3, 3, 1})
		w.expectTrouble("a 4/1", "held paused 1/0")
		d = w.status()
		w.equal("what is left", []any{d.Delayed, d.Breaker != nil, d.WaitUntil.IsZero()}, []any{int64(0), false, true})
		w.equal("the others", []admin.Message{w.show("dead").Message, w.show("scheduled").Message}, []admin.Message{dead, scheduled})

		poll := func() outbox.PollResult {
			results, err := w.store.Poll(w.Context(), []string{w.name})
			w.must(err)
			return results[w.name]
		}
		first := poll()
		w.resume()
		w.equal("due, and revised by a resume with nothing to do", []bool{first.Due, poll().Revision > first.Revision}, []bool{true, true})
	})
}

func TestATicketOfATenantServesThatTenantOnce(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.enqueueFor("a", "", "a0")
		w.enqueueFor("b", "", "b0")
		w.leave(outbox.Retrying, "a0", "b0")
		w.pauseTenant("a")
		request := w.of("a")
		request.DryRun = true
		request.Ticket, request.DryRun = w.resumeAs(request).Ticket, false
		w.pauseTenant("b")
		for _, name := range []string{"", "b"} {
			other := request
			other.Tenant = name
			if _, err := w.Resume(w.Context(), other, nil); !errors.Is(err, admin.ErrInvalid) {
				w.Fatalf("the ticket of a resumed %q: %v", name, err)
			}
		}
		w.equal("woken", w.resumeAs(request).Woken, 1)

		w.until("a later time", func() bool { return w.statusNow().After(w.audit(admin.AuditFilter{})[0].At) })
		w.leave(outbox.Retrying, "a0")
		w.openBreakers("a")
		repeat := w.resumeAs(request)
		w.equal("a repeat's breakers and woken", []int{repeat.Breakers, repeat.Woken}, []int{0, 0})
		w.pauseTenant("a")
		if _, err := w.Resume(w.Context(), request, nil); !errors.Is(err, admin.ErrStalePreview) {
			w.Fatalf("the ticket lifted a later pause: %v", err)
		}
		w.expectTrouble("a paused failing 1/0", "b paused 1/0")
	})
}

func (w *world) statusNow() time.Time {
	status, err := w.Status(w.Context())
	w.must(err)
	return status.Now
}

func TestOfTwoOperatorsAtOnceOnePausesAndEachMessageIsWokenOnce(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.SetBatchSize(1)
		w.enqueueFor("a", "", "a0", "a1", "a2")
		w.leave(outbox.Retrying, "a0", "a1", "a2")
		twice := func(do func() (*admin.PauseReport, error)) (a, b *admin.PauseReport) {
			var both sync.WaitGroup
			var errA, errB error
			both.Go(func() { a, errA = do() })
			both.Go(func() { b, errB = do() })
			both.Wait()
			w.must(errors.Join(errA, errB))
			w.equal("whether just one changed it", a.Changed != b.Changed, true)
			return a, b
		}
		twice(func() (*admin.PauseReport, error) { return w.Pause(w.Context(), w.of("a")) })
		a, b := twice(func() (*admin.PauseReport, error) { return w.Resume(w.Context(), w.of("a"), nil) })
		w.equal("woken, and pauses on record", []int{a.Woken + b.Woken, len(w.audit(admin.AuditFilter{Action: "pause"}))}, []int{3, 1})
	})
}

func TestActionsAndTheAuditLogGoByTenant(t *testing.T) {
	eachWorld(t, func(w *world) {
		const odd = `a "1"/<é>%`
		w.enqueueFor(odd, "", "a0", "a1", "a2")
		w.enqueueFor(strings.ToUpper(odd), "", "b0", "b1")
		w.leave(outbox.Dead, "a0", "a1", "a2", "b0", "b1")
		w.pause()
		w.pauseTenant(odd)
		w.pauseTenant(strings.ToUpper(odd))
		only := admin.Filter{Tenant: odd}
		w.expectReport(w.apply(w.plan(admin.Request{Action: admin.Resolve, As: admin.AsDelivered, IDs: w.ids("a0", "b0"), Filter: only})), 1, passedOver{admin.NoMatch: 1})
		w.expectReport(w.apply(w.plan(admin.Request{Action: admin.Reissue, IDs: w.ids("b0"), Filter: only})), 0, passedOver{admin.NoMatch: 1})
		w.act(admin.Discard, "a1")
		w.act(admin.Discard, "b1")

		var got []string
		for _, e := range w.audit(admin.AuditFilter{Tenant: odd}) {
			got = append(got, e.Action+" "+e.Tenant)
		}
		w.equal("the tenant's log", got, []string{"discard ", "resolve delivered " + odd, "pause " + odd})
		w.equal("the tenant of the destination's own pause", w.status().Pause.Tenant, "")
		w.equal("whether a tenant's resume tells of the destination's pause", w.resumeAs(w.of(odd)).DestinationPaused, true)
		w.equal("whether the destination is paused", w.status().Paused, true)
	})
}

func TestARestoreAndACloneKeepTenantsPausesAndNotTheirBreakers(t *testing.T) {
	eachLoneWorld(t, func(w *world) {
		w.enqueueFor("failing", "", "f")
		w.pauseTenant("held")
		w.openBreakers("failing")
		w.must(w.store.SetRestoring(w.Context(), true, outbox.AuditAction{Run: "run", Action: outbox.ActionRestored}))
		if _, err := w.Resume(w.Context(), w.of("held"), nil); !errors.Is(err, admin.ErrRestoring) {
			w.Fatalf("resumed a tenant during a restore: %v", err)
		}
		_, err := w.Restored(w.Context(), admin.SourceRequest{Author: ada}, nil)
		w.must(err)
		w.resume()
		w.expectTrouble("held paused 0/0")

		w.openBreakers("failing")
		w.must(w.store.Operate(w.Context(), w.name, func(o *sqlstore.Operator) error { return o.Evict(w.Context()) }))
		w.expectTrouble("failing failing 1/0", "held paused 0/0")
		_, err = w.Cloned(w.Context(), admin.CloneRequest{SourceRequest: admin.SourceRequest{Author: ada}, KeepMessages: true}, nil)
		w.must(err)
		w.expectTrouble("held paused 0/0")
	})
}

func TestNoPauseInForceIsHiddenByThoseOfTenants(t *testing.T) {
	onPostgres(t, func(w *world) {
		pause := func(tenant, reason string) *admin.PauseReport {
			request := w.of(tenant)
			request.Reason, request.Sure = reason, true
			report, err := w.Pause(w.Context(), request)
			w.must(err)
			return report
		}
		pause("", "the first reason")
		for _, tenant := range numbered("t", 0, 120) {
			pause(tenant, "")
		}
		pause("", "the second reason")
		if told := pause("", "").PausedBy(); !strings.Contains(told, "the first reason") || !strings.Contains(told, "the second reason") {
			w.Errorf("the pauses in force: %s", told)
		}
	})
}
