//go:build unix

package soak

import (
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

const tick = 5 * time.Millisecond

// pause lets other faults go on for a time.
type pause func(time.Duration)

// until pauses until the condition holds.
func (p pause) until(holds func() bool) {
	for !holds() {
		p(tick)
	}
}

// during pauses while slow runs on another goroutine.
func (p pause) during(slow func() error) error {
	done := make(chan error, 1)
	go func() { done <- slow() }()
	p.until(func() bool { return len(done) > 0 })
	return <-done
}

// fault is one thing that goes wrong, with every random choice made.
type fault struct {
	// victim suffers one fault at a time.
	victim any
	// run breaks the victim and mends it. It reports whether it met work: messages on their way, or a lease at a relay.
	run func(pause) (metWork bool)
}

// storm runs faults as coroutines of the test's goroutine, so they need no locks and may end the test.
type storm struct {
	world  *world
	random *rand.Rand
	// deck is dealt to its end before it is shuffled again, so that even a short run has every kind.
	deck    []kind
	busy    map[any]bool
	running []*coroutine

	struck, overlapping int
}

type coroutine struct {
	resume func() (time.Duration, bool)
	due    time.Time
}

func newStorm(w *world, random *rand.Rand) *storm {
	for _, k := range w.kinds {
		w.tally.claim(k.name)
	}
	return &storm{world: w, random: random, busy: map[any]bool{}}
}

// blow returns once this many faults have struck and been mended.
func (s *storm) blow(faults int) {
	s.spawn(func(wait pause) {
		for range faults {
			wait(between(s.random, 0, 2*s.world.size.gap))
			// Where mending is slow, faults must not pile up.
			wait.until(func() bool { return len(s.running) < 12 })
			s.awaitDelivery(wait)
			s.strike(s.deal())
		}
	})
	for ; len(s.running) > 0; time.Sleep(tick) {
		if time.Now().After(s.world.deadline) {
			s.world.Fatalf("time is up, after %d faults", s.struck)
		}
		for _, c := range slices.Clone(s.running) {
			if time.Now().Before(c.due) {
				continue
			}
			if delay, more := c.resume(); more {
				c.due = time.Now().Add(delay)
			} else {
				s.running = slices.DeleteFunc(s.running, func(other *coroutine) bool { return other == c })
			}
		}
	}
}

// awaitDelivery gives the relays a respite, until both providers hear from them again.
func (s *storm) awaitDelivery(wait pause) {
	w, began := s.world, time.Now()
	payments, charges := w.provider.Totals().Requests, w.bank.Totals().Requests
	wait.until(func() bool {
		return time.Since(began) >= w.size.respite || w.provider.Totals().Requests > payments && w.bank.Totals().Requests > charges
	})
}

// blowOnly is blow with a deck of the named kinds.
func (s *storm) blowOnly(names []string, faults int) {
	defer func(kinds, deck []kind) { s.world.kinds, s.deck = kinds, deck }(s.world.kinds, s.deck)
	s.world.kinds = slices.DeleteFunc(slices.Clone(s.world.kinds), func(k kind) bool { return !slices.Contains(names, k.name) })
	for i := range s.world.kinds {
		s.world.kinds[i].cards = 1
	}
	s.deck = nil
	s.blow(faults)
}

// makeUp goes on for a while with the kinds that chance has kept from meeting work. Errors at the bank give operators theirs,
// and freezes or partitions take leases from the survivor, so that the relays that can be ended have some.
func (s *storm) makeUp() {
	for began := time.Now(); time.Since(began) < s.world.size.limit/3; {
		unmet := s.world.tally.unmet()
		if len(unmet) == 0 {
			return
		}
		kinds := append([]string{"bank error"}, unmet...)
		if slices.Contains(unmet, "kill -9") || slices.Contains(unmet, "SIGTERM") {
			kinds = append(kinds, "SIGSTOP", "partition")
		}
		s.blowOnly(kinds, len(kinds))
	}
}

func (s *storm) spawn(run func(pause)) {
	resume, _ := iter.Pull(func(yield func(time.Duration) bool) { run(func(d time.Duration) { yield(d) }) })
	s.running = append(s.running, &coroutine{resume: resume})
}

func (s *storm) deal() (next kind) {
	if len(s.deck) == 0 {
		for _, k := range s.world.kinds {
			s.deck = append(s.deck, slices.Repeat([]kind{k}, k.cards)...)
		}
		s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
	}
	next, s.deck = s.deck[0], s.deck[1:]
	return next
}

func (s *storm) strike(k kind) {
	f := k.draw(s.world, s.random)
	s.spawn(func(wait pause) {
		wait.until(func() bool { return !s.busy[f.victim] })
		if len(s.busy) > 0 {
			s.overlapping++
		}
		s.busy[f.victim] = true
		s.struck++
		s.world.tally.note(k.name, f.run(wait))
		delete(s.busy, f.victim)
	})
}

func (s *storm) report() {
	s.world.tally.report(s.world)
	s.world.Logf("%d faults, of which %d began during another", s.struck, s.overlapping)
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
