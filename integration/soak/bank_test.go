//go:build unix

package soak

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/relay/relay/internal/paysim"
)

const (
	bankName        = "bank"
	bankConcurrency = 4
	// settleTime must outlast a congested link and a late charge together, or the soak would break the relay's assumption.
	settleTime = 5 * time.Second
	// lateness is how long after its caller's time-out a late charge is made.
	lateness = 500 * time.Millisecond
)

// bank is a provider that charges every request, repeats included. So a message in doubt waits for an operator.
type bank struct {
	*paysim.Simulator
	// next is the fault of the next request that is not refused.
	next atomic.Pointer[paysim.Fault]

	mu       sync.Mutex
	requests map[int64]int
	// books has each charge under its invoice's id, which a reissued copy shares with its original.
	books   []effect
	charged map[string]bool
}

func newBank() *bank {
	b := &bank{requests: map[int64]int{}, charged: map[string]bool{}}
	b.Simulator = paysim.New(paysim.Options{IgnoreKeys: true, OnCharge: b.book, Faults: func(paysim.Request) paysim.Fault {
		if next := b.next.Swap(nil); next != nil {
			return *next
		}
		return paysim.Fault{}
	}})
	return b
}

func (w *world) addBank() destination {
	b := newBank()
	server := httptest.NewServer(b)
	w.Cleanup(server.Close)
	w.Cleanup(b.Close)
	w.bank = b

	link := w.proxy(server.Listener.Addr().String())
	settings := map[string]any{
		"http":         map[string]any{"url": "http://" + link.Addr() + "/charges"},
		"dedup_window": "none", "settle_time": settleTime.String(), "concurrency": bankConcurrency,
	}
	return destination{bankName, 0, link, settings, func() ([]effect, []string) { return b.statement(), changedRepeats(b.Simulator) }}
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if b.refuses(invoiceIn(body)) {
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	b.Simulator.ServeHTTP(w, r)
}

// refuses makes one invoice in seven dead, and some of those twice. After that it would be charged, so a message that is
// sent after it was cancelled or discarded shows in the books.
func (b *bank) refuses(invoice int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests[invoice]++
	return invoice%7 == 0 && b.requests[invoice] == 1 || invoice%21 == 0 && b.requests[invoice] == 2
}

func (b *bank) book(charge paysim.Charge) {
	b.mu.Lock()
	defer b.mu.Unlock()
	id := strconv.FormatInt(invoiceIn([]byte(charge.Body)), 10)
	b.books, b.charged[id] = append(b.books, effect{id, charge.Body}), true
}

func (b *bank) hasCharged(invoice string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.charged[invoice]
}

// statement returns the charges so far.
func (b *bank) statement() []effect {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.books[:len(b.books):len(b.books)]
}

func invoiceIn(payload []byte) int64 {
	var fields struct{ ID int64 }
	_ = json.Unmarshal(payload, &fields) // the checker finds a strange id
	return fields.ID
}

// failBank leaves one request in doubt, which it has charged or has not.
func failBank(w *world, random *rand.Rand) fault {
	return w.spoilNextCharge(paysim.Fault{Kind: oneOf(random, paysim.LoseReply, paysim.FailAfter, paysim.FailBefore, paysim.HangBefore)})
}

// chargeLate makes the books say "not charged" for a while after the relay has given up, as quiet_at allows for.
func chargeLate(w *world, _ *rand.Rand) fault {
	return w.spoilNextCharge(paysim.Fault{Delay: w.size.timeout + lateness})
}

func (w *world) spoilNextCharge(failure paysim.Fault) fault {
	b := w.bank
	return fault{b, func(wait pause) bool {
		b.next.Store(&failure)
		w.last(wait, 0, func() bool { return b.next.Load() == nil })
		return b.next.Swap(nil) == nil
	}}
}

func TestTheBanksBooksShowARepeatAndACopyAsDoubled(t *testing.T) {
	b := newBank()
	for _, messageID := range []string{"1", "1", "a-copy"} {
		request := httptest.NewRequest(http.MethodPost, "/charges", strings.NewReader(`{"id": 1}`))
		request.Header.Set("Idempotency-Key", messageID)
		b.ServeHTTP(httptest.NewRecorder(), request)
	}
	found := discrepancies([]invoice{{id: "1", payload: `{"id": 1}`}}, b.statement(), nil)
	if !slices.Equal(found, []string{"1 is doubled", "1 is doubled"}) {
		t.Errorf("found %q", found)
	}
}
