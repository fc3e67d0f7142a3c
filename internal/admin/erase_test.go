package admin_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/relay/relay/internal/admin"
	"github.com/relay/relay/internal/dialect"
	"github.com/relay/relay/internal/outbox"
	"github.com/relay/relay/internal/outbox/sqlstore"
	"github.com/relay/relay/internal/testkit/testdb"
)

// record acts as the destination's owner, and gives each ready message a progress.
func (w *world) record(progress outbox.Progress) {
	w.Helper()
	won, err := w.store.Acquire(w.Context(), outbox.AcquireRequest{Destination: w.name, Owner: "owner", Lease: time.Hour})
	w.must(err)
	rows, err := w.store.Read(w.Context(), outbox.ReadRequest{Destination: w.name, Limit: 100, MaxBytes: 1 << 20})
	w.must(err)
	write := &outbox.WriteRequest{Destination: w.name, Owner: "owner", Epoch: won.Epoch, Step: 1, Revision: outbox.AnyRevision}
	for _, row := range rows {
		write.Updates = append(write.Updates, outbox.Update{Seq: row.Seq, Was: row.State, Progress: progress})
	}
	w.expectWrite(write, outbox.Written)
}

// street returns a text that no other world has.
func (w *world) street() string { return "Elm Street " + strings.ToUpper(w.name) }

func (w *world) expectErased() {
	w.Helper()
	w.equal("what holds the address", w.db.Holders(w, w.street()), []string(nil))
}

// discardFailed leaves discarded messages whose errors quote the address, each with a settled result.
func (w *world) discardFailed(shorts ...string) {
	w.Helper()
	w.configure("/charges", usualSettings+", results_to: {discarded: [RESULTS]}")
	w.enqueue("", shorts...)
	failure := outbox.Try{Verdict: "failed", Reason: `no "` + w.street() + `","state":"\`, State: outbox.Dead}
	w.record(outbox.Progress{State: outbox.Dead, Attempts: 2, LastError: failure.Reason, History: outbox.History("").With(failure).With(failure)})
	w.expectReport(w.apply(w.plan(admin.Request{Action: admin.Discard, Filter: admin.Filter{Cause: failure.Reason}})), len(shorts), nil)
	w.apply(w.plan(admin.Request{Action: admin.Discard, Filter: admin.Filter{Destination: w.results}}))
}

func TestErasingSparesTheMessagesThatShareAnOutcome(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.enqueue("k", "a", "b", "c")
		w.record(outbox.Progress{State: outbox.Delivered, Attempts: 1, Endpoint: "there", Result: outbox.Result{Code: 200, Status: w.street()}})
		want := w.show("a").Message
		w.expectReport(w.act(admin.Erase, "a"), 1, nil)
		got := w.show("a")
		want.ResultStatus, want.ErasedAt = "", got.ErasedAt
		w.equal("the erased message", []any{got.Message, !got.ErasedAt.IsZero(), got.Payload == nil, got.Timeline[0].By}, []any{want, true, true, "owner"})
		w.equal("its neighbour", []string{w.show("b").ResultStatus, *w.show("b").Payload}, []string{w.street(), `"b"`})

		request := w.everything(admin.Erase)
		request.Filter.Key, request.Limit = "k", 1
		report := w.apply(w.plan(request))
		w.expectReport(report, 1, passedOver{admin.AlreadyDone: 1})
		w.equal("beyond the limit", report.BeyondLimit, 1)
		w.expectReport(w.apply(w.plan(request)), 1, passedOver{admin.AlreadyDone: 2})
		w.expectErased()
		w.awaitCounts(counts{outbox.Delivered: 3})

		retired, err := w.store.RetireMessages(w.Context(), w.name, time.Now().Add(time.Hour), false)
		w.must(err)
		w.equal("the retired", retired, 3)
		w.awaitCounts(counts{})
		w.expectReport(w.act(admin.Erase, "a", "mistyped"), 0, passedOver{admin.AlreadyDone: 1, admin.NotFound: 1})
	})
}

func TestAnEraseThatIsStoppedCanBeRepeatedByTwoAtOnce(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.discardFailed("a", "b")
		w.SetBatchSize(1)
		request := admin.Request{Action: admin.Erase, Filter: admin.Filter{Error: w.street()}}
		ctx, stop := context.WithCancel(w.Context())
		report, err := w.plan(request).Apply(ctx, func(int, int) { stop() })
		if !errors.Is(err, context.Canceled) || report.Changed != 1 || report.NotReached != 3 {
			w.Fatalf("got %+v, %v", report, err)
		}
		var both sync.WaitGroup
		var reports [2]*admin.Report
		var failures [2]error
		for i, plan := range []*admin.Plan{w.plan(request), w.plan(admin.Request{Action: admin.Erase, Ticket: w.plan(request).Ticket()})} {
			both.Go(func() { reports[i], failures[i] = plan.Apply(w.Context(), nil) })
		}
		both.Wait()
		w.must(errors.Join(failures[:]...))
		w.equal("what they did", []any{reports[0].Changed + reports[1].Changed, reports[0].Complete, reports[1].Complete}, []any{3, true, true})
		w.expectErased()
		w.equal("whether a report has the address", strings.Contains(outbox.ToJSON(reports), w.street()), false)
		w.equal("the steps that are left", len(w.show("a").Timeline), 3)
		w.equal("the audited erases", len(w.audit(admin.AuditFilter{Action: "erase", MessageID: w.id("a")})), 1)
	})
}

func TestEraseFindsTheResultsOfAForgottenMessageButNotTheParentOfAResult(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.discardFailed("a", "b")
		ofA, ofB := w.show("a").Results[0].ID, w.show("b").Results[0].ID
		w.expectReport(w.apply(w.plan(admin.Request{Action: admin.Erase, IDs: []string{ofB}})), 1, nil)
		_, err := w.store.RetireMessages(w.Context(), w.name, time.Now().Add(time.Hour), true)
		w.must(err)
		w.configure("/charges", usualSettings)
		report := w.act(admin.Erase, "a")
		w.expectReport(report, 1, passedOver{admin.AlreadyDone: 1})
		w.equal("the erased", report.Sample[0].ID, ofA)
	})
}

func TestAnErasedMessageIsNeverSentOrAnnouncedAsIfItWereWhole(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.configure("/charges", "dedup_window: 24h, results_to: {rejected: [RESULTS]}")
		w.enqueue("", "paid")
		w.record(outbox.Progress{State: outbox.Delivered, Attempts: 1})
		w.backdate(24*time.Hour, "paid")
		w.enqueue("", "first")
		w.act(admin.Reissue, "first")
		report := w.act(admin.Erase, "paid", "first")
		w.expectReport(report, 2, passedOver{admin.Unsettled: 1})
		w.equal("the unsettled", report.PassedOver[0].Sample, []string{w.show("first").ReplacedBy})
		// The store refuses by itself too.
		w.must(w.store.Operate(w.Context(), w.name, func(o *sqlstore.Operator) error {
			waiting, err := o.Named(w.Context(), admin.Filter{}, report.PassedOver[0].Sample...)
			return errors.Join(err, o.Erase(w.Context(), []int64{waiting[0].Seq}))
		}))
		w.equal("the copy's payload", testdb.Value[string](w, w.db, "SELECT payload FROM {schema}.messages WHERE reissue_of = ?", w.id("first")), `"first"`)

		w.expectReport(w.resolve(admin.AsNotApplied, "paid"), 0, passedOver{admin.Erased: 1})
		w.expectReport(w.act(admin.Reissue, "paid"), 0, passedOver{admin.WrongState: 1})
		w.expectReport(w.apply(w.plan(admin.Request{Action: admin.Resolve, As: admin.AsRejected, IDs: w.ids("first"), Result: w.street()})), 1, nil)
		result, err := w.Show(w.Context(), w.show("first").Results[0].ID)
		w.must(err)
		if !strings.Contains(*result.Payload, `"request":null`) || !strings.Contains(*result.Payload, `"erased":true`) {
			w.Fatalf("the result is %s", *result.Payload)
		}
		w.apply(w.plan(admin.Request{Action: admin.Discard, IDs: []string{result.ID}}))
		w.expectReport(w.act(admin.Erase, "first"), 3, nil)
		w.expectErased()
	})
}

func TestEraseKeepsTheRestOfAFilterInTheAuditLog(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.enqueue("", "a")
		w.record(outbox.Progress{State: outbox.Dead, Attempts: 1, LastError: w.street()})
		filter := admin.Filter{Error: w.street(), Since: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)}
		w.apply(w.plan(admin.Request{Action: admin.Discard, Filter: filter}))
		report := w.act(admin.Erase, "a")
		w.equal("the selection", w.audit(admin.AuditFilter{Action: "discard", MessageID: w.id("a")})[0].Selection,
			`{"since":"2020-01-01T00:00:00Z","error":"[hidden]"}`)
		w.equal("the warning of free space", strings.Contains(strings.Join(report.Warnings, " "), "VACUUM"), w.db.Engine == dialect.SQLite)
	})
}

func TestEraseTakesTheMatchesOfEveryPage(t *testing.T) {
	eachWorld(t, func(w *world) {
		shorts := numbered("m", 0, 45)
		w.enqueue("", shorts...)
		w.act(admin.Discard, shorts...)
		w.SetBatchSize(1)
		w.expectReport(w.act(admin.Erase, shorts[44]), 1, nil)
		request := w.everything(admin.Erase, outbox.Discarded)
		request.Limit = 4
		w.equal("what a limit leaves out", w.plan(request).Preview.BeyondLimit, 40)
		request.Limit = 0
		w.expectReport(w.apply(w.plan(request)), 44, passedOver{admin.AlreadyDone: 1})
	})
}

func TestEraseWarnsOfABreakerThatShowsAnErasedError(t *testing.T) {
	onPostgres(t, func(w *world) {
		w.discardFailed("a")
		w.db.MustExec(w, "UPDATE {schema}.destinations SET breaker_since = now(), breaker_reason = ? WHERE name = ?", w.show("a").LastError, w.name)
		w.expectWarning(w.act(admin.Erase, "a"), "An open breaker of "+w.name+" shows")
		w.resume()
		w.expectErased()
	})
}

func TestACancelledMessageIsErasedOnceSettledAndStaysCancelled(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.enqueue("", "a")
		failure := outbox.Try{Verdict: "failed", Reason: w.street(), State: outbox.Dead}
		w.record(outbox.Progress{State: outbox.Dead, Attempts: 1, LastError: failure.Reason, History: outbox.History("").With(failure)})
		w.must(w.cancel(true, w.id("a")).Commit())
		w.expectReport(w.act(admin.Erase, "a"), 0, passedOver{admin.Unsettled: 1})
		stop := w.startRelay()
		w.until("the cancel settled", func() bool { return !w.show("a").SettledAt.IsZero() })
		stop()
		w.expectReport(w.act(admin.Erase, "a"), 1, nil)
		w.expectReport(w.act(admin.Erase, "a"), 0, passedOver{admin.AlreadyDone: 1})
		w.expectErased()
		w.must(w.cancel(true, w.id("a")).Commit())
	})
}

func TestEraseTellsApartTheMessagesThatHaveHadOneID(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.configure("/charges", usualSettings+", results_to: {discarded: [RESULTS]}")
		settle := func() {
			w.apply(w.plan(w.everything(admin.Discard)))
			w.apply(w.plan(admin.Request{Action: admin.Discard, Filter: admin.Filter{Destination: w.results}}))
		}
		// Each family is an original, its copy and the copy's result.
		family := func() (copyID string) {
			w.enqueue("", "a")
			copyID = w.act(admin.Reissue, "a").Copies[w.id("a")]
			settle()
			return copyID
		}
		formerCopy := family()
		w.backdate(time.Hour, "a")
		kept, err := w.Show(w.Context(), formerCopy)
		w.must(err)
		forgotten, err := w.store.RetireMessages(w.Context(), w.name, kept.SettledAt, true)
		w.must(err)
		w.equal("the forgotten", forgotten, 1)
		laterCopy := family()

		for id, want := range map[string]int{formerCopy: 2, laterCopy: 3, w.id("a"): 3} {
			w.expectReport(w.plan(admin.Request{Action: admin.Erase, IDs: []string{id}}).Preview, want, nil)
		}
		w.expectReport(w.plan(w.everything(admin.Erase)).Preview, 5, nil)
		w.apply(w.plan(admin.Request{Action: admin.Erase, IDs: []string{formerCopy}}))
		w.equal("whether the later message is erased", w.show("a").Payload == nil, false)
	})
}
