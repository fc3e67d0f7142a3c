// Package simulation runs the real delivery planner, in several relays at once, under a virtual clock and seeded faults,
// and checks its promises against the destinations' own books. The same seed always gives the same run.
package simulation

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/relay/relay/internal/outbox"
)

// world is everything in one run.
type world struct {
	*timeline
	scenario
	store        *store
	destinations []*destination
	all          []*message
	byRow        map[*row]*message

	running         []*relay
	started         int
	sourceDownUntil time.Duration
	// lagging says that a failover is about to lose what is committed now.
	lagging bool
	// ending says that a relay that exits is not replaced.
	ending bool
	// batched counts the messages that went in a batch of their key, and cancels the cancels that committed.
	batched, cancels int
}

// Report is what became of one run.
type Report struct {
	// Broken names the promise that was broken and says how. It is empty if all were kept.
	Broken string
	// Trace has a line for each step, if it was asked for.
	Trace []string
	// Messages counts those enqueued, Batched those sent in a batch of their key, and Cancelled those that applications
	// cancelled. Elapsed is the virtual time that passed.
	Messages, Batched, Cancelled int
	Elapsed                      time.Duration
}

// Run plays the run that a seed stands for.
func Run(seed uint64, trace bool) Report {
	return play(seed, trace, func(w *world) {
		w.scenario = newScenario(w.timeline)
		w.build()
		w.trouble()
		w.recover()
		w.shutDown()
	})
}

func play(seed uint64, trace bool, script func(*world)) (report Report) {
	t := &timeline{Rand: rand.New(rand.NewPCG(seed, seed)), tracing: trace}
	w := &world{timeline: t, byRow: map[*row]*message{}}
	defer func() {
		report = Report{Trace: t.trace, Messages: len(w.all), Batched: w.batched, Cancelled: w.cancels, Elapsed: t.now}
		switch cause := recover().(type) {
		case nil:
		case breach:
			report.Broken = fmt.Sprintf("%s: %s", cause.promise, cause.detail)
		default:
			report.Broken = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	script(w)
	return report
}

func (w *world) build() {
	w.logf("%s", w.scenario)
	w.store = newStore(w.timeline, w.storePrecision, w.readsScheduled)
	w.store.placed = w.placed
	w.destinations = []*destination{w.newDestination("payments")}
	if w.chance(0.15) {
		w.destinations[0].policy.ResultsTo = outbox.Routes{}
		for _, state := range outbox.Announced {
			w.destinations[0].policy.ResultsTo[state] = []string{"ledger"}
		}
		w.destinations = append(w.destinations, w.newDestination("ledger"))
	}
	for range w.relays {
		w.startRelay()
	}
}

// trouble is the first part of a run, in which anything may go wrong.
func (w *world) trouble() {
	w.produce()
	w.repeat(w.faultGap, w.fault)
	w.repeat(w.failoverGap, w.failOver)
	w.repeat(w.operatorGap, func() { oneOf(w.timeline, w.destinations...).meddle() })
	if d := w.destinations[0]; w.cancelGap > 0 {
		w.repeat(w.cancelGap, d.cancelSome)
		d.watchCancels()
	}
	if w.outageOnly {
		w.destinations[0].longOutage()
	}
	w.runUntil(w.length)
	if w.outageOnly {
		w.destinations[0].checkProbes()
	}
}

// patience is how long relays get to catch up, far beyond any wait of theirs.
const patience = 10 * time.Minute

// handling is how long the operator gets for each message. They take a step a second, a message may need several,
// and those of a key get stuck only one after another.
const handling = 5 * time.Second

// recover is the second part. With the faults over, the relays must deliver all that they can unaided, though poison
// stays. Then an operator clears up, and everything must settle.
func (w *world) recover() {
	w.logf("the faults end")
	w.badCalls, w.badRequests, w.poison = 0, 0, 0
	w.runUntil(w.now + 25*ms) // the last transactions begin
	for _, d := range w.destinations {
		if d.queue.paused { // a failover may have lost the resume
			d.setPaused(false)
		}
		for _, state := range d.queue.tenantStates() {
			if state.Paused {
				d.resumeTenant(state.Name)
			}
		}
	}
	w.await(patience, "was not delivered, though nothing stands in its way", (*destination).overdue)
	allowed := patience
	for _, d := range w.destinations {
		allowed += handling * time.Duration(len(d.queue.rows))
	}
	w.await(allowed, "was not settled after an operator cleared up", func(d *destination) *message {
		if d.clearUp(); len(d.queue.rows) > 0 {
			return d.byRow[d.queue.rows[0]]
		}
		return nil
	})
}

// await lets time pass until no destination has a laggard.
func (w *world) await(allowed time.Duration, complaint string, laggard func(*destination) *message) {
	for deadline := w.now + allowed; ; w.runUntil(w.now + time.Second) {
		var late *message
		for _, d := range w.destinations {
			if m := laggard(d); m != nil {
				late = m
			}
		}
		if late == nil {
			return
		}
		if w.now > deadline {
			broken(nothingLost, "%s %s; it is %s", late, complaint, late.State)
		}
	}
}

// overdue returns a message that the relays can settle by themselves, if there is one.
func (d *destination) overdue() *message {
	held := map[string]bool{}
	for _, r := range d.queue.rows {
		m := d.byRow[r]
		switch {
		case r.lane == uncommitted:
			return m
		case held[r.Key]:
		case !r.deliverAt.IsZero():
			return m
		case m.isPoison() || m.State == outbox.Dead || m.State == outbox.Unresolved && !d.canSettle(m):
			held[r.Key] = r.Key != ""
		default:
			return m
		}
	}
	return nil
}

// canSettle reports whether a lookup would end the doubt about a message.
func (d *destination) canSettle(m *message) bool {
	return !d.moved && !m.wasDead && (d.lookup == provesAbsent || d.lookup == findsOnly && m.effect != nil)
}

// shutDown is the last part: every relay must stop cleanly, and every result must have been announced once.
func (w *world) shutDown() {
	w.ending = true
	for deadline := w.now + patience; len(w.running) > 0; w.runUntil(w.now + time.Second) {
		for _, r := range slices.Clone(w.running) {
			if w.now > deadline {
				broken(bounded, "%s does not stop", r.name)
			} else if !r.stopping {
				r.stop(2 * patience)
			}
		}
	}
	w.checkResults()
}
