package outbox

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
)

// History is a message's tries as stored: a JSON array of Try. It is empty for a message that was settled by its first
// attempt, whose row says all that there is to say.
type History string

// Try is one attempt, lookup or decision in a message's history.
type Try struct {
	At       time.Time `json:"at"`
	Relay    string    `json:"relay,omitempty"`
	Endpoint string    `json:"endpoint,omitempty"`
	// Lookup says that the destination was asked about the message instead of being sent it.
	Lookup  bool   `json:"lookup,omitempty"`
	Verdict string `json:"verdict"`
	Code    int    `json:"code,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// State is what the try led to, and NextAt when the relay planned to go on.
	State  State     `json:"state"`
	NextAt time.Time `json:"next_at,omitzero"`
	// Omitted counts tries just before this one that are no longer kept.
	Omitted int `json:"omitted,omitempty"`
	// Reached is set along with Omitted. It is what History.Reached gave up to and including this try.
	Reached map[State]int `json:"reached,omitempty"`
	// ResultsTo is set in the first try of a copy. See History.Inherited.
	ResultsTo Routes `json:"results_to,omitempty"`
}

// Probes and lookups spend no attempts, so nothing else bounds a history. Its start and its end are always kept.
const (
	maxTries       = 60
	keptFirstTries = 30
	keptLastTries  = 10
)

// Tries returns the history, oldest first.
func (h History) Tries() []Try {
	var tries []Try
	_ = json.Unmarshal([]byte(h), &tries) // an empty or damaged history must not stop a delivery
	return tries
}

// With returns the history with one more try.
func (h History) With(try Try) History {
	try.Reason = Storable(try.Reason, MaxReason)
	tries := append(h.Tries(), try)
	if len(tries) > maxTries {
		between := tries[keptFirstTries : len(tries)-keptLastTries]
		i := keptFirstTries + max(slices.IndexFunc(between, func(t Try) bool { return !t.bearsOnDoubt() }), 0)
		tries[i+1].Reached = reached(tries[:i+2])
		tries[i+1].Omitted += tries[i].Omitted + 1
		tries = slices.Delete(tries, i, i+1)
	}
	return History(ToJSON(tries))
}

// bearsOnDoubt reports whether a try is an operator's word on what may have taken effect, which later decisions look for.
func (t Try) bearsOnDoubt() bool {
	action, byOperator := strings.CutPrefix(t.Verdict, OperatorPrefix)
	return byOperator && (action == ActionRestored || action == ActionLostCommits || strings.HasPrefix(action, ActionResolve))
}

// Inherited returns the routes of the other destinations that a copy's originals had, or nil.
func (h History) Inherited() Routes {
	if strings.Contains(string(h), `"results_to":`) { // which spares other messages the decoding
		if tries := h.Tries(); len(tries) > 0 {
			return tries[0].ResultsTo
		}
	}
	return nil
}

// Reached returns how often the message has entered each state, also by tries that are no longer kept.
func (h History) Reached() map[State]int {
	if h == "" {
		return nil
	}
	return reached(h.Tries())
}

func reached(tries []Try) map[State]int {
	times := map[State]int{}
	for i, try := range tries {
		if try.Reached != nil {
			times = maps.Clone(try.Reached)
		} else if i == 0 || try.State != tries[i-1].State {
			times[try.State]++
		}
	}
	return times
}
