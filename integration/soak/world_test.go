//go:build unix

package soak

import (
	"crypto/rand"
	"slices"
	"sync/atomic"
	"time"

	"github.com/relay/relay/internal/testkit/faultproxy"
	"github.com/relay/relay/internal/testkit/harness"
	"github.com/relay/relay/internal/testkit/testdb"
	"github.com/relay/relay/internal/testkit/testnats"
	"github.com/relay/relay/internal/testkit/testrabbit"
)

// world is everything that runs during a soak.
type world struct {
	*harness.Stack
	size     form
	deadline time.Time

	source, target *database
	nats           *testnats.Server
	provider       *provider
	bank           *bank
	destinations   []destination
	kinds          []kind
	tally          tally
	// The first relay is the survivor. It is never ended, so that whatever it leaks adds up.
	relays []*relay
	// token opens the relays' API.
	token string
	// appDB is the source as the applications reach it, through appLink.
	appDB   *testdb.DB
	appLink *faultproxy.Proxy

	// released starts the first release's binary, if the run begins on that. upgraded is set once the schema is today's.
	released func(args ...string) *harness.Process
	upgraded atomic.Bool
	// lagging is set while commits are made that a failover will drop, and dropped has those of each failover so far.
	lagging bool
	dropped history
}

func newWorld(s *harness.Stack, source *database, size form) *world {
	w := &world{Stack: s, size: size, source: source, kinds: slices.Clone(commonKinds), deadline: time.Now().Add(size.limit), token: rand.Text()}
	w.appDB, w.appLink = source.newLink(s)
	w.appDB.SetMaxIdleConns(size.producers + 6)
	if source.cluster != nil {
		w.kinds = append(w.kinds, kind{"source crash", 1, crashSource}, kind{"lossy failover", 1, failOver})
	} else {
		w.Logf("crashes and failovers of the source are left out: its server is not the soak's to stop")
	}
	if size.lease > longestFreeze {
		w.kinds = append(w.kinds, kind{"partition", 2, partition})
	}
	w.addDestinations()
	s.Set("lease", size.lease.String())
	s.Set("shutdown_timeout", "2s")
	s.Set("admin.token", w.token)
	for range size.relays {
		proxied, link := source.newLink(s)
		w.relays = append(w.relays, &relay{stack: s, database: proxied.Address, link: link})
	}
	w.install()
	return w
}

func (w *world) addDestinations() {
	w.destinations = []destination{w.addPayments(), w.addBank()}
	if w.DB.IsBabelfish(w) {
		w.Logf("all destinations but payments and the bank are left out: Babelfish is too slow to open the connections for them")
		return
	}
	w.destinations = append(w.destinations, w.addEvents(), w.addLedger(), w.addKafka())
	if testrabbit.CanStart() {
		w.destinations = append(w.destinations, w.addRabbitMQ())
	} else {
		w.Logf("RabbitMQ is left out: %s is not set", testrabbit.PathVariable)
	}
}

// configure puts a destination in the settings of the processes that start from now on.
func (w *world) configure(d destination) {
	w.Set("destinations."+d.name, d.settings)
	for key, value := range map[string]any{
		"timeout": w.size.timeout.String(), "retry.initial": "20ms", "retry.max": "200ms", "retry.max_attempts": 10_000,
	} {
		w.Set("destinations."+d.name+"."+key, value)
	}
}

func (w *world) survivor() *relay { return w.relays[0] }

// leasesOf asks the source, which must be up.
func (w *world) leasesOf(r *relay) int {
	return testdb.Value[int](w, w.DB, "SELECT COUNT(*) FROM {schema}.destinations WHERE owner LIKE ?", r.name+"-%")
}

// isOwner asks the relay if the source may be down. Other faults go on meanwhile, or a slow answer would prolong them all.
func (w *world) isOwner(r *relay, wait pause) (owner bool) {
	wait.until(r.listening)
	if w.source.cluster == nil { // a scrape that times out would cost it connections
		return w.leasesOf(r) > 0
	}
	address := r.address()
	_ = wait.during(func() error {
		owner = scrape(address)["relay_lease_held"] > 0
		return nil
	})
	return owner
}

func (w *world) linkTo(name string) *faultproxy.Proxy {
	return w.destinations[slices.IndexFunc(w.destinations, func(d destination) bool { return d.name == name })].link
}

func (w *world) proxy(server string) *faultproxy.Proxy {
	link, err := faultproxy.Start(server)
	w.Must(err)
	w.Cleanup(link.Close)
	return link
}
