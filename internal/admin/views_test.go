package admin_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/internal/admin"
	"github.com/relay/relay/internal/dialect"
	"github.com/relay/relay/internal/outbox"
	"github.com/relay/relay/internal/outbox/sqlstore"
	"github.com/relay/relay/internal/paysim"
)

// list returns the short ids of the destination's messages that match, through as many pages as it takes.
func (w *world) list(filter admin.Filter) (shorts []string) {
	w.Helper()
	filter.Destination = w.name
	request := admin.ListRequest{Filter: filter, Limit: 2}
	for {
		page, err := w.List(w.Context(), request)
		w.must(err)
		for _, m := range page.Messages {
			shorts = append(shorts, strings.TrimPrefix(m.ID, w.id("")))
		}
		if request.After = page.Next; page.Next == "" {
			return shorts
		}
	}
}

// oddKey and oddID hold what a pattern, JSON or SQL would misread.
const (
	oddKey = `50%_'"\é😀`
	oddID  = `o'd"d\,%`
)

// mixedBacklog leaves a message in most states, and a running relay.
func (w *world) mixedBacklog() {
	w.configure("/charges", oneAttempt)
	w.refusing.Store(true)
	w.failOnce(paysim.Fault{Kind: paysim.FailAfter}, "unsure")
	w.failOnce(paysim.Fault{Kind: paysim.Decline}, "declined")
	w.enqueue("", "paid", "declined", "unsure", "bad0", "later")
	w.enqueue("k", "bad1", "f0", "f1")
	w.db.MustExec(w, "INSERT INTO {schema}.messages (destination, message_id, ordering_key, type, payload) VALUES (?, ?, ?, 'refund', ?)",
		w.name, w.id(oddID), oddKey, oddKey)
	w.setTime("deliver_at", time.Now().Add(time.Hour), "later")
	w.setTime("created_at", time.Now().Add(-3*time.Hour), "later")
	w.setTime("created_at", time.Now().Add(-2*time.Hour), "bad0")
	w.startRelay()
	w.awaitCounts(counts{outbox.Delivered: 2, outbox.Rejected: 1, outbox.Unresolved: 1, outbox.Dead: 2, outbox.Pending: 3})
}

func TestViewsOfAMixedBacklog(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.mixedBacklog()
		for name, check := range map[string]func(*world){"status": checkStatus, "list": checkList, "show": checkShow} {
			w.Run(name, func(t *testing.T) {
				check(&world{T: t, Admin: w.Admin, db: w.db, name: w.name, url: w.url})
			})
		}
	})
}

func checkStatus(w *world) {
	s := w.status()
	if s.OldestAgeSeconds < 7200 || s.OldestAgeSeconds > 9000 || s.Owner == "" || s.Unserved || s.Breaker != nil {
		w.Errorf("%+v", s)
	}
	w.equal("in doubt, scheduled, blocked keys and messages", []int64{s.InDoubt, s.Scheduled, s.BlockedKeys, s.BlockedMessages}, []int64{1, 1, 1, 2})
	w.equal("the blocked keys", s.LongestBlocked, []sqlstore.BlockedKey{{Key: "k", Head: w.id("bad1"), Waiting: 2}})
	w.equal("causes", len(s.Causes), 2)
	for i, want := range [][]string{{"bad0", "bad1"}, {"unsure"}} {
		cause := s.Causes[i]
		w.equal("a cause", []any{cause.Count, cause.InDoubt, cause.Endpoints}, []any{int64(len(want)), int64(i), []string{w.url + "/charges"}})
		w.equal("its messages", w.list(admin.Filter{States: []outbox.State{cause.State}, Cause: cause.Error}), want)
	}
}

func checkList(w *world) {
	hourAgo := time.Now().Add(-time.Hour)
	for want, filter := range map[string]admin.Filter{
		"paid declined unsure bad0 later bad1 f0 f1 " + oddID: {},
		"unsure bad0 bad1": {States: []outbox.State{"stuck"}},
		"later f0 f1":      {States: []outbox.State{outbox.Pending}},
		"declined":         {States: []outbox.State{outbox.Rejected, outbox.Discarded}},
		"bad1 f0 f1":       {Key: "k"},
		oddID:              {Key: oddKey, Type: "refund"},
		"bad0 bad1":        {Error: "http 422"},
		"bad0 later":       {Until: hourAgo},
		"bad1":             {Since: hourAgo, States: []outbox.State{outbox.Dead}},
		"paid " + oddID:    {Since: hourAgo, States: []outbox.State{outbox.Delivered}},
		"paid declined unsure bad0 bad1 " + oddID: {Endpoint: w.url + "/charges"},
	} {
		w.equal(filter.String(), strings.Join(w.list(filter), " "), want)
	}
	for _, filter := range []admin.Filter{{Key: "K"}, {Key: " "}, {Error: "%"}, {Cause: "422"}, {Endpoint: w.url}, {Since: time.Now().Add(time.Hour)}} {
		w.equal(filter.String(), w.list(filter), []string(nil))
	}
}

func checkShow(w *world) {
	follower := w.show("f1")
	w.equal("a follower", []any{follower.Behind.ID, follower.Ahead, follower.Following, len(follower.Timeline)}, []any{w.id("bad1"), int64(2), int64(0), 0})
	w.equal("what waits for the head", w.show("bad1").Following, int64(2))
	if later := w.show("later"); !strings.HasPrefix(later.Waiting, "for its time") {
		w.Errorf("%+v", later)
	}
	odd := w.show(oddID)
	w.equal("a delivered message", []any{*odd.Payload, odd.ResultCode, len(odd.Timeline)}, []any{oddKey, 200, 1})
	w.equal("its attempt", odd.Timeline[0], admin.Event{
		At: odd.SettledAt, Kind: admin.AttemptEvent, By: w.status().Owner, Endpoint: w.url + "/charges", Verdict: "confirmed",
		Code: 200, State: outbox.Delivered,
	})
	for _, id := range []string{w.id("PAID"), w.id("paid") + " " + w.id("bad0"), ""} {
		if _, err := w.Show(w.Context(), id); !errors.Is(err, admin.ErrNotFound) {
			w.Errorf("show %q: %v", id, err)
		}
	}
}

func TestALongSearchEndsItsPageAndGoesOn(t *testing.T) {
	eachLoneWorld(t, func(w *world) {
		w.enqueue("", numbered("m", 0, 9)...)
		w.enqueue("k", "last")
		w.expectReport(w.apply(w.plan(w.everything(admin.Discard))), 10, nil)
		w.SetSearch(3, 0)
		page, err := w.List(w.Context(), admin.ListRequest{})
		w.must(err)
		if len(page.Messages) > 3 || page.Next == "" || page.SearchedTo.IsZero() {
			w.Fatalf("the first page: %+v", page)
		}
		page, err = w.List(w.Context(), admin.ListRequest{Filter: admin.Filter{Key: "k"}})
		w.must(err)
		if len(page.Messages) != 1 || page.Next != "" || !page.SearchedTo.IsZero() {
			w.Fatalf("a search by key is not complete at once: %+v", page)
		}
		w.equal("every message", w.list(admin.Filter{}), append(numbered("m", 0, 9), "last"))
	})
}

// After an outage, a message takes its place long after it fell due.
func TestASearchByTimeSkipsNothingBeforeAMessageThatFellDueLongAgo(t *testing.T) {
	eachLoneWorld(t, func(w *world) {
		w.enqueue("k", "recent")
		w.expectReport(w.act(admin.Discard, "recent"), 1, nil)
		w.enqueue("", "late")
		for _, column := range []string{"created_at", "fell_due_at"} {
			w.setTime(column, time.Now().Add(-72*time.Hour), "late")
		}
		for _, key := range []string{"", "k"} {
			w.equal("since yesterday", w.list(admin.Filter{Key: key, Since: time.Now().Add(-24 * time.Hour)}), []string{"recent"})
		}
	})
}

// A reissue gives a new place to an old message, or to a copy that has its time.
func TestASearchByTimeSkipsNothingBeforeAnOldMessageThatWasReissued(t *testing.T) {
	eachLoneWorld(t, func(w *world) {
		w.enqueue("", "stays", "moves")
		w.enqueue("k", "recent")
		w.expectReport(w.act(admin.Discard, "recent"), 1, nil)
		mends := map[string]admin.Mend{"stays": {}, "moves": {To: w.results}}
		for short := range mends {
			w.setTime("created_at", time.Now().Add(-72*time.Hour), short)
		}
		for short, mend := range mends {
			w.expectReport(w.apply(w.plan(w.mend(w.id(short), mend))), 1, nil)
			w.equal("since yesterday, beside one that "+short, w.list(admin.Filter{Since: time.Now().Add(-24 * time.Hour)}), []string{"recent"})
		}
	})
}

func TestAViewLastsWhileTheSourceAnswersAndSaysWhenItFallsSilent(t *testing.T) {
	onPostgres(t, func(w *world) {
		const silence = time.Second
		w.SetSilence(silence)
		w.must(w.View(w.Context(), func(ctx context.Context, v *sqlstore.View) (err error) {
			for began := time.Now(); err == nil && time.Since(began) < 2*silence; time.Sleep(silence / 50) {
				_, err = v.Named(ctx, admin.Filter{}, "a")
			}
			return err
		}))
		err := w.View(w.Context(), func(ctx context.Context, _ *sqlstore.View) error {
			<-ctx.Done()
			return ctx.Err()
		})
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "has not answered for 1s") {
			w.Errorf("a silent view ended with %v", err)
		}
	})
}

func TestRunningBatchesHideNoneThatIsInTrouble(t *testing.T) {
	eachLoneWorld(t, func(w *world) {
		const add = "INSERT INTO {schema}.transfer_batches (transfer_name, batch_id, phase, last_error) VALUES ('load', ?, 'extracted', NULLIF(?, ''))"
		w.db.MustExec(w, add, "z", "the link broke")
		for _, batch := range numbered("b", 0, 25) {
			w.db.MustExec(w, add, batch, "")
		}
		status, err := w.Status(w.Context())
		w.must(err)
		w.equal("the troubles", status.Troubles, []admin.Trouble{{Subject: "load", Problem: "batch z is unfinished"}})
		w.equal("how many are shown, and the first", []any{len(status.OpenBatches), status.OpenBatches[0].Batch}, []any{20, "z"})
	})
}

func TestViewsAndActionsNeverWaitForAProducer(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.enqueue("k", "a")
		tx, err := w.db.BeginTx(w.Context(), nil)
		w.must(err)
		defer func() { _ = tx.Rollback() }()
		_, err = tx.ExecContext(w.Context(), w.db.SQL(
			"INSERT INTO {schema}.messages (destination, message_id, ordering_key, payload) VALUES (?, ?, 'k', '1')"), w.name, w.id("b"))
		w.must(err)

		w.equal("the views", []any{w.status().Counts[outbox.Pending], w.list(admin.Filter{}), w.show("a").Following},
			[]any{int64(1), []string{"a"}, int64(0)})
		plan := w.plan(admin.Request{Action: admin.Discard, IDs: w.ids("a", "b")})
		w.expectReport(plan.Preview, 1, passedOver{admin.NotFound: 1})
		if w.db.Engine != dialect.SQLite { // it has one writer
			w.expectReport(w.apply(plan), 1, passedOver{admin.NotFound: 1})
		}
	})
}

func TestTheAuditLogIsFilteredAndPaged(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.enqueue("", numbered("m", 0, 13)...)
		w.SetBatchSize(11)
		one := w.apply(w.plan(admin.Request{Action: admin.Discard, IDs: w.ids("m1"), Author: admin.Author{Actor: "zoë", Reason: oddKey}}))
		rest := w.apply(w.plan(w.everything(admin.Discard)))

		entries := w.audit(admin.AuditFilter{Action: "discard", Since: time.Now().Add(-time.Hour)})
		w.equal("the entries", []outbox.AuditAction{entries[0].AuditAction, entries[1].AuditAction}, []outbox.AuditAction{
			{Run: rest.Run, Action: "discard", Actor: ada.Actor, Reason: ada.Reason, Selection: `{"destination":"` + w.name + `"}`},
			{Run: one.Run, Action: "discard", Actor: "zoë", Reason: oddKey, Selection: "ids"},
		})
		w.equal("counts and samples", []any{entries[0].Messages, len(entries[0].Sample), entries[1].Sample}, []any{int64(12), 10, w.ids("m1")})
		w.equal("by actor", w.audit(admin.AuditFilter{Actor: "zoë"}), entries[1:])
		w.equal("by a message whose id starts others", w.audit(admin.AuditFilter{MessageID: w.id("m1")}), entries[1:])
		w.equal("by a message of a later transaction", w.audit(admin.AuditFilter{MessageID: w.id("m12")}), entries[:1])
		w.equal("from the future", len(w.audit(admin.AuditFilter{Since: time.Now().Add(time.Hour)})), 0)

		page, err := w.Audit(w.Context(), admin.AuditFilter{Destination: w.name}, 1)
		w.must(err)
		w.equal("the first page", page.Entries, entries[:1])
		w.equal("the second page", w.audit(admin.AuditFilter{Before: page.Next}), entries[1:])
	})
}
