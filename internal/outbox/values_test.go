package outbox_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/relay/relay/internal/outbox"
)

func TestSeqSetHoldsExactlyItsMembers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var members []int64
		for seq, density := int64(1), random.Float64(); seq < 200; seq++ {
			if random.Float64() < density {
				members = append(members, seq<<random.IntN(2)+1<<40)
			}
		}
		slices.Sort(members)
		members = slices.Compact(members)
		shuffled := slices.Clone(members)
		random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		if got := slices.Collect(outbox.NewSeqSet(shuffled).All()); !slices.Equal(got, members) {
			t.Fatalf("got %v, want %v", got, members)
		}
	}
}

func TestLongHistoryKeepsItsEndsAndCountsTheRest(t *testing.T) {
	var history outbox.History
	for code := 1; code <= 200; code++ {
		history = history.With(outbox.Try{Code: code})
	}
	tries, total := history.Tries(), 0
	for _, try := range tries {
		if total += try.Omitted + 1; try.Code != total {
			t.Fatalf("try %d stands in place %d", try.Code, total)
		}
	}
	if len(tries) != 60 || total != 200 {
		t.Errorf("kept %d of %d", len(tries), total)
	}
}

func TestWindowThatGrowsDoesNotExtendDoubt(t *testing.T) {
	since := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	doubt := outbox.Doubt{Since: since, ResendUntil: outbox.Window(time.Hour).ResendUntil(since, time.Minute)}
	for window, want := range map[outbox.Window]time.Duration{
		outbox.Forever: 59 * time.Minute, outbox.Window(10 * time.Minute): 9 * time.Minute, outbox.NoWindow: -time.Minute,
	} {
		if got := doubt.Deadline(window, time.Minute).Sub(since); got != want {
			t.Errorf("window %s: resending ends after %s, want %s", window, got, want)
		}
	}
}

func TestALongHistoryKeepsWhatOperatorsSaidOfItsDoubt(t *testing.T) {
	words := map[int]string{35: "resolve not-applied", 40: outbox.ActionRestored, 41: outbox.ActionLostCommits, 42: "replay"}
	var history outbox.History
	for n := range 200 {
		try := outbox.Try{Code: n, Verdict: "failed", State: []outbox.State{outbox.Retrying, outbox.Dead}[n%2]}
		if words[n] != "" {
			try.Verdict = outbox.OperatorPrefix + words[n]
		}
		history = history.With(try)
	}
	var kept []int
	counted := 0
	for _, try := range history.Tries() {
		if counted += try.Omitted + 1; try.Code != counted-1 {
			t.Fatalf("try %d is counted as number %d", try.Code, counted-1)
		}
		if words[try.Code] != "" {
			kept = append(kept, try.Code)
		}
	}
	if tries, deaths := len(history.Tries()), history.Reached()[outbox.Dead]; !slices.Equal(kept, []int{35, 40, 41}) || tries != 60 || deaths != 100 {
		t.Errorf("%d tries tell of %d deaths, and keep the operators' %v", tries, deaths, kept)
	}
}
