//go:build unix

package soak

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/relay/relay/internal/delivery"
	"github.com/relay/relay/internal/paysim"
	"github.com/relay/relay/internal/testkit/faultproxy"
)

// kind is a kind of fault, and its share of a deck.
type kind struct {
	name  string
	cards int
	draw  func(*world, *rand.Rand) fault
}

// commonKinds are those of every soak. Each server that the soak can stop adds its own.
var commonKinds = []kind{
	{"kill -9", 6, end(syscall.SIGKILL)},
	{"SIGTERM", 3, end(syscall.SIGTERM)},
	{"SIGSTOP", 7, freeze},
	{"reload", 4, reload},
	{"cut", 8, breakLink(faultproxy.Cut, 200*time.Millisecond)},
	{"lost reply", 9, breakLink(faultproxy.LoseReply, 200*time.Millisecond)},
	{"silence", 5, breakLink(faultproxy.Silence, 1500*time.Millisecond)},
	{"congestion", 3, breakLink(faultproxy.Hold, 2*time.Second)},
	{"provider error", 2, failProvider},
	{"failing tenant", 5, failTenant},
	{"bank error", 4, failBank},
	{"late charge", 1, chargeLate},
}

func end(signal syscall.Signal) func(*world, *rand.Rand) fault {
	return func(w *world, random *rand.Rand) fault {
		r, down := oneOf(random, w.relays[1:]...), between(random, 0, 200*time.Millisecond)
		return fault{r, func(wait pause) bool {
			// This waits until the relay listens. Before that, it may not have set its signal handlers.
			owner := w.isOwner(r, wait)
			r.published.Store(nil)
			r.process.Signal(signal)
			wait.until(r.process.Exited)
			// A relay that cannot reach the source in time is right to fail, if it says so.
			status := r.process.Wait()
			if signal == syscall.SIGTERM && status != 0 && (status != 1 || !strings.Contains(r.process.Log(), delivery.ErrUnrecorded.Error())) {
				w.Errorf("%s: exit status %d after SIGTERM", r.process.Name, status)
			}
			wait(down)
			wait.until(func() bool { return !w.lagging })
			r.start()
			wait.until(r.listening)
			return owner
		}}
	}
}

// reload changes one destination, and favours the survivor, so that whatever reloads leak adds up.
func reload(w *world, random *rand.Rand) fault {
	r, d := oneOf(random, w.survivor(), oneOf(random, w.relays...)), oneOf(random, w.destinations...)
	maxAge := between(random, 72*time.Hour, 96*time.Hour)
	return fault{r, func(wait pause) bool {
		reloads := func() int { return strings.Count(r.process.Log(), "reloaded the configuration") }
		owner, before := w.isOwner(r, wait), reloads()
		r.configure()
		w.Set("destinations."+d.name+".retry.max_age", maxAge.String())
		r.process.ReplaceConfig()
		r.process.HangUp()
		wait.until(func() bool { return reloads() > before })
		return owner
	}}
}

// longestFreeze is well within settleTime, since a relay that thaws may finish a request.
const longestFreeze = 2500 * time.Millisecond

// freeze favours the survivor, which would otherwise end up with every lease and leave only standbys to kill.
func freeze(w *world, random *rand.Rand) fault {
	r := oneOf(random, w.survivor(), oneOf(random, w.relays...))
	length := between(random, 200*time.Millisecond, longestFreeze)
	return fault{r, func(wait pause) bool {
		owner := w.isOwner(r, wait)
		r.process.Freeze()
		wait(length)
		r.process.Thaw()
		return owner
	}}
}

// partition keeps the survivor from the source until its leases have gone to others. Where they are short, freezes do that.
func partition(w *world, _ *rand.Rand) fault {
	r := w.survivor()
	return fault{r.link, func(wait pause) bool {
		owner := w.isOwner(r, wait)
		r.link.SetRule(func(faultproxy.Direction, []byte) faultproxy.Action { return faultproxy.Silence })
		wait(2 * w.size.lease)
		r.link.SetRule(nil)
		r.link.CutAll()
		return owner
	}}
}

// hasPayload looks for a word that is in every payload. TDS sends it as UTF-16.
func hasPayload(chunk []byte) bool {
	return bytes.Contains(chunk, []byte(`"amount"`)) || bytes.Contains(chunk, []byte("\"\x00a\x00m\x00o\x00u\x00n\x00t\x00\""))
}

func breakLink(action faultproxy.Action, longest time.Duration) func(*world, *rand.Rand) fault {
	return func(w *world, random *rand.Rand) fault {
		var links []*faultproxy.Proxy
		for _, r := range w.relays {
			links = append(links, r.link)
		}
		for _, d := range w.destinations {
			links = append(links, d.link)
		}
		if action != faultproxy.Silence { // the producers have no time-outs
			links = append(links, w.appLink)
		}
		link, length := oneOf(random, links...), between(random, longest/4, longest)
		// Half of the silenced connections are never closed, so the relay must give them up by itself.
		reset := action == faultproxy.Cut || action == faultproxy.Silence && random.IntN(2) == 0
		// Half of the faults wait a moment for a message, and begin with it. The others also meet polls and logins.
		aimed := random.IntN(2) == 0
		return fault{link, func(wait pause) bool {
			var traffic atomic.Bool
			began := time.Now()
			begun := func() bool { return !aimed || traffic.Load() || time.Since(began) > w.size.aim }
			link.SetRule(func(_ faultproxy.Direction, chunk []byte) faultproxy.Action {
				if hasPayload(chunk) {
					traffic.Store(true)
				}
				if !begun() {
					return faultproxy.Pass
				}
				return action
			})
			// It is mended on time even if the storm is held up, so that no request outlasts settleTime.
			w.Must(wait.during(func() error {
				pause(time.Sleep).until(begun)
				time.Sleep(length)
				link.SetRule(nil)
				link.Release()
				return nil
			}))
			if reset {
				link.CutAll()
			}
			return traffic.Load()
		}}
	}
}

func failProvider(w *world, random *rand.Rand) fault {
	failure := oneOf(random, paysim.Throttle, paysim.FailBefore, paysim.FailAfter, paysim.HangBefore, paysim.HangAfter)
	length := between(random, 50*time.Millisecond, 400*time.Millisecond)
	return fault{w.provider, func(wait pause) bool {
		before := w.provider.Totals().Requests
		w.provider.fault.Store(uint32(failure))
		defer w.provider.fault.Store(uint32(paysim.None))
		return w.last(wait, length, func() bool { return w.provider.Totals().Requests > before })
	}}
}

func failTenant(w *world, random *rand.Rand) fault {
	failure := &paysim.Fault{Kind: oneOf(random, paysim.Throttle, paysim.FailBefore, paysim.FailAfter, paysim.HangBefore, paysim.HangAfter)}
	if failure.Kind == paysim.Throttle {
		failure.RetryAfter = oneOf(random, 0, time.Second)
	}
	tenant, length := &w.provider.failing[random.IntN(tenants)], between(random, 300*time.Millisecond, 2500*time.Millisecond)
	return fault{tenant, func(wait pause) bool {
		before := w.provider.refused.Load()
		tenant.Store(failure)
		defer tenant.Store(nil)
		return w.last(wait, length, func() bool { return w.provider.refused.Load() > before })
	}}
}

// last keeps a fault up for a length of time, and for a while longer if it has yet to meet work.
func (w *world) last(wait pause, length time.Duration, metWork func() bool) bool {
	wait(length)
	began := time.Now()
	wait.until(func() bool { return metWork() || time.Since(began) > w.size.aim })
	return metWork()
}

// crashSource strikes while a producer waits for the answer to a commit, which the server may or may not have got.
func crashSource(w *world, random *rand.Rand) fault {
	fate, down := oneOf(random, faultproxy.Pass, faultproxy.Silence), between(random, 0, 300*time.Millisecond)
	return fault{w.appLink, func(wait pause) bool {
		var committing atomic.Bool
		w.appLink.SetRule(func(_ faultproxy.Direction, chunk []byte) faultproxy.Action {
			if committing.Load() {
				return faultproxy.Silence
			}
			if bytes.Contains(chunk, []byte("commit\x00")) {
				committing.Store(true)
				return fate
			}
			return faultproxy.Pass
		})
		wait.until(committing.Load)
		w.crash(w.source, wait, down)
		w.appLink.SetRule(nil)
		w.appLink.CutAll()
		return true
	}}
}

func crashTarget(w *world, random *rand.Rand) fault {
	down := between(random, 0, 300*time.Millisecond)
	return fault{w.target, func(wait pause) bool {
		busy := awaitTraffic(wait, w.linkTo("ledger"))
		w.crash(w.target, wait, down)
		return busy
	}}
}

func (w *world) crash(db *database, wait pause, down time.Duration) {
	db.cluster.Stop()
	w.keepPort(db.addr(), wait, down)
	w.Must(wait.during(db.cluster.Start))
}

func restartNATS(w *world, random *rand.Rand) fault {
	down := between(random, 0, 500*time.Millisecond)
	return fault{w.nats, func(wait pause) bool {
		busy := awaitTraffic(wait, w.linkTo("events"))
		w.nats.Stop()
		w.keepPort(w.nats.Addr(), wait, down)
		w.nats.Restart()
		return busy
	}}
}

// keepPort stops other tests from being given a server's port while it is down.
func (w *world) keepPort(addr string, wait pause, down time.Duration) {
	port := w.ClosePort(addr)
	wait(down)
	port.Release()
}
