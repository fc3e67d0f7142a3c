package delivery

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/relay/relay/internal/delivery/tuning"
)

func TestBackloggedDestinationsShareTheRoomOfOne(t *testing.T) {
	for count, want := range map[int]int{1: 8192, 4: 2048, 1000: 512} {
		r := newRig(t, rigPolicy(), rigTraits)
		for i := range 9000 {
			r.enqueue(fmt.Sprint(i))
		}
		r.SetBacklogged(count)
		r.settle()
		if held := r.tenure.set.size - r.throttle.sends; !r.Backlogged() || held > want || held < want/2 {
			t.Errorf("among %d backlogged destinations it holds %d beside those in flight, want up to %d; backlogged: %v", count, held, want, r.Backlogged())
		}
	}
}

func TestADestinationReachesItsConcurrencyAmongBackloggedDestinations(t *testing.T) {
	policy := rigPolicy()
	policy.Concurrency = 2000
	r := newRig(t, policy, rigTraits)
	for i := range 3000 {
		r.enqueue(fmt.Sprint(i)).Key = ""
	}
	r.SetBacklogged(1000)
	if r.settle(); len(r.started) != policy.Concurrency {
		t.Errorf("%d are in flight, want %d", len(r.started), policy.Concurrency)
	}
}

func TestAStuckWorkingSetShrinksWhenMoreDestinationsAreBacklogged(t *testing.T) {
	r := newRig(t, rigPolicy(), rigTraits)
	for i := range 5000 {
		r.enqueue(fmt.Sprint(i))
	}
	r.settle()
	before := r.tenure.set.size
	r.SetBacklogged(16)
	if r.settle(); before != 5000 || r.tenure.set.size > r.room().Limit().Messages {
		t.Errorf("it held %d, and now holds %d of a share of %d", before, r.tenure.set.size, r.room().Limit().Messages)
	}
}

// awaitStart lets time pass, with every request hanging, until a message has been sent.
func (r *rig) awaitStart(id string, within time.Duration) {
	r.Helper()
	end := r.now.Add(within)
	for r.settle(); !slices.ContainsFunc(r.started, func(a *Attempt) bool { return a.Message.ID == id }); r.settle() {
		if r.now = r.now.Add(100 * time.Millisecond); r.now.After(end) {
			r.Fatalf("%s was not sent within %s", id, within)
		}
	}
}

// newRigWithLongKeys has six keys that more than fill a share of the room.
func newRigWithLongKeys(t *testing.T) *rig {
	r := newRig(t, rigPolicy(), rigTraits)
	r.SetBacklogged(32)
	for i := range 600 {
		r.enqueue(fmt.Sprint(i%6, "-", i))
	}
	return r
}

func TestSlowKeysMakeRoomAmongBackloggedDestinations(t *testing.T) {
	r := newRigWithLongKeys(t)
	r.enqueue("other")
	r.awaitStart("other", 2*time.Second)
}

func TestOneLargeRequestHoldsUpNoOtherKeyAmongBackloggedDestinations(t *testing.T) {
	policy := rigPolicy()
	r := newRig(t, policy, rigTraits)
	r.SetBacklogged(32)
	r.enqueue("large").Payload = make([]byte, policy.MaxBytes/10)
	r.awaitStart("large", time.Second)
	r.enqueue("other")
	r.awaitStart("other", time.Second)
}

func TestAWorkingSetThatTheFirstReadFillsIsNotParked(t *testing.T) {
	r := newRigWithLongKeys(t)
	if r.settle(); r.room().AllowsRead() || len(r.wakes) > 0 {
		t.Errorf("it holds %d of %d, and parked %d before any request had ended", r.tenure.set.size, r.room().Limit().Messages, len(r.wakes))
	}
}

func TestASlowSourceMakesNoKeySlowAndHidesNone(t *testing.T) {
	r := newRigWithLongKeys(t)
	r.enqueue("other")
	r.amend = func(call *Call, _ *Reply) {
		if call.Write != nil {
			r.now = r.now.Add(2 * tuning.StallPatience)
		}
	}
	if r.settle(); len(r.started) != 6 || len(r.wakes) > 0 {
		t.Fatalf("it began %d requests, and parked %d messages before any had ended", len(r.started), len(r.wakes))
	}
	r.awaitStart("other", 2*time.Second)
}
