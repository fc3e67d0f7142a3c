//go:build unix

// Package soak runs relays, live producers and racing operators through a storm of faults, and then compares what
// was committed with what each destination holds.
//
//	go test ./integration/soak                              about a minute
//	go test ./integration/soak -v -timeout 50m -soak.full   a million messages and 1,000 faults
//
// Under .ci/with-brokers it also kills a real Kafka and a real RabbitMQ. With RELAY_TEST_RELEASED it begins on the first
// release, and upgrades. With RELAY_TEST_SQLSERVER the short form also runs on that source.
//
// -soak.messages and -soak.faults change the size.
// -soak.seed repeats the faults of an earlier run, though not the moments at which they meet the relays.
package soak

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/internal/dialect"
	"github.com/relay/relay/internal/testkit/harness"
	"github.com/relay/relay/internal/testkit/testdb"
)

var (
	fullFlag     = flag.Bool("soak.full", false, "soak with a million messages and 1,000 faults")
	messagesFlag = flag.Int("soak.messages", 0, "the number of messages, in place of the form's")
	faultsFlag   = flag.Int("soak.faults", 0, "the number of faults, in place of the form's")
	seedFlag     = flag.Uint64("soak.seed", 1, "the seed of the soak's faults and transactions")
)

// form is the size of a soak.
type form struct {
	messages, faults int
	// producers leaves out the shop.
	relays, producers int
	// races is how many one operator's round may hold at once.
	races int
	// gap is the mean time from one fault to the next. Most last longer, so they overlap. It also paces the shop and the operators.
	gap time.Duration
	// aim is how long a fault waits for work to meet, and respite how long the next one waits for delivery to resume.
	aim, respite time.Duration
	// timeout is that of an attempt at a destination.
	timeout time.Duration
	lease   time.Duration
	// limit fails a run that is still going.
	limit time.Duration
}

var (
	// The short form shares its machine with other tests, so its attempts get longer.
	short = form{
		messages: 20_000, faults: 80, relays: 3, producers: 6, races: 4,
		gap: 380 * time.Millisecond, aim: 2 * time.Second, timeout: 3 * time.Second, lease: time.Second, limit: 15 * time.Minute,
	}
	full = form{
		messages: 1_000_000, faults: 1000, relays: 3, producers: 6, races: 4,
		gap: 380 * time.Millisecond, aim: 2 * time.Second, timeout: time.Second, lease: time.Second, limit: 45 * time.Minute,
	}
	// Where Babelfish stands in for SQL Server, each new connection takes a core for seconds. A short lease would
	// not outlast that, and most faults cost several.
	overTDS = form{
		messages: 2000, faults: 30, relays: 2, producers: 2, races: 1,
		gap: 1500 * time.Millisecond, aim: 15 * time.Second, respite: 30 * time.Second,
		timeout: 3 * time.Second, lease: 10 * time.Second, limit: 25 * time.Minute,
	}
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestNothingIsLostDoubledReorderedOrLeakedInAStormOfFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("the soak takes a minute")
	}
	for _, engine := range testdb.Servers {
		t.Run(string(engine), func(t *testing.T) {
			size := sizeOn(t, engine)
			t.Logf("seed %d", *seedFlag)
			source := openDatabase(t, engine)
			harness.Run(t, source.DB, func(s *harness.Stack) { soak(s, source, size) })
		})
	}
}

func sizeOn(t *testing.T, engine dialect.Engine) form {
	size := short
	switch {
	case *fullFlag && engine != dialect.Postgres:
		t.Skip("the full soak is for PostgreSQL")
	case *fullFlag:
		size = full
	case engine != dialect.Postgres:
		size = overTDS
	case harness.Race():
		size.messages /= 5
	}
	size.messages, size.faults = cmp.Or(*messagesFlag, size.messages), cmp.Or(*faultsFlag, size.faults)
	return size
}

// run is a world with all that acts on it.
type run struct {
	*world
	apps      *producers
	operators *operators
	weather   *storm
}

func soak(s *harness.Stack, source *database, size form) {
	began := time.Now()
	w := newWorld(s, source, size)
	r := run{world: w, weather: newStorm(w, rand.New(rand.NewPCG(*seedFlag, 0)))}
	r.apps = newProducers(w, *seedFlag, float64(size.messages)/(size.gap*time.Duration(size.faults)).Seconds())
	r.operators = newOperators(w, r.apps, rand.New(rand.NewPCG(*seedFlag, 100)))

	// The first fifth fills pools and buffers, so that only the rest counts as growth.
	warmUp := size.faults / 5
	r.endure(size.messages/5, func() { r.weather.blow(warmUp) })
	before := w.survivor().restingUsage()
	r.endure(size.messages, func() { r.weather.blow(size.faults - warmUp) })
	if unmet := w.tally.unmet(); len(unmet) > 0 {
		w.Logf("going on for %q, which have yet to meet work", unmet)
		r.endure(int(r.apps.acknowledged.Load()), r.weather.makeUp)
	}
	w.expectNoGrowth(before)
	w.survivor().kill()

	r.weather.report()
	w.check(r.apps, r.operators.journal.acts)
	s.Logf("took %v", time.Since(began).Round(time.Second))
}

// endure runs faults while the producers reach a total of messages. It ends with the survivor alone, owning every
// destination and with nothing left to do, so that its usage can be compared from one time to the next.
func (r run) endure(messages int, faults func()) {
	w, apps, began := r.world, r.apps, time.Now()
	stopApps := apps.start(int64(messages))
	defer stopApps()
	if !w.upgraded.Load() {
		w.upgrade(r.weather, apps)
	}
	for _, relay := range w.relays {
		if relay.process == nil || relay.process.Exited() {
			relay.start()
		}
		w.Await("a relay to listen", relay.listening)
	}
	stopOperators := r.operators.start()
	defer stopOperators()
	faults()
	w.Logf("%d faults so far, after %v more; %d messages acknowledged, %d waiting",
		r.weather.struck, time.Since(began).Round(time.Second), apps.acknowledged.Load(), w.unsettled())

	for _, relay := range w.relays[1:] {
		relay.kill()
	}
	w.Await("the survivor to own every destination", func() bool { return w.leasesOf(w.survivor()) == len(w.destinations) })
	enough := max(int64(messages), apps.acknowledged.Load()+100)
	if !w.countDown(func() int { return int(enough - apps.acknowledged.Load()) }) {
		w.Fatalf("the producers have stalled; their last error: %v", apps.lastError.Load())
	}
	stopApps()
	apps.awaitFates()
	if !w.countDown(w.unsettled) {
		stopOperators()
		w.check(apps, r.operators.journal.acts)
		lines, err := collect(w.DB, func(line *string) []any { return []any{line} }, `
			SELECT CONCAT(COUNT(*), ' ', destination, ' ', state, ' ', last_error) FROM {schema}.message_status
			WHERE `+isUnsettled+" GROUP BY destination, state, last_error")
		w.Must(err)
		w.Fatalf("delivery has stalled:\n%s", strings.Join(lines, "\n"))
	}
}

const isUnsettled = "state NOT IN ('delivered', 'discarded')"

// unsettled is the outbox's own opinion. It says when to look at the destinations, and is no part of the verdict.
func (w *world) unsettled() int {
	return testdb.Value[int](w, w.DB, "SELECT COUNT(*) FROM {schema}.message_status WHERE "+isUnsettled)
}

// countDown reports whether what is left reaches 0 before it stalls or the run's time is up.
func (w *world) countDown(left func() int) bool {
	for least, fell := left(), time.Now(); least > 0; {
		if time.Since(fell) > harness.Patience || time.Now().After(w.deadline) {
			return false
		}
		time.Sleep(250 * time.Millisecond)
		if now := left(); now < least {
			least, fell = now, time.Now()
		}
	}
	return true
}
