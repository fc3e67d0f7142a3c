package outbox

import (
	"cmp"
	"time"
)

// OperatorPrefix begins the Verdict of a Try that records an operator's action. Try.Relay then names the operator.
const OperatorPrefix = "operator:"

// ActionResolve begins the name of an action that records what an operator found out.
const ActionResolve = "resolve"

// The actions that put a message in doubt because the source has forgotten part of its history.
const (
	ActionRestored    = "restored"
	ActionLostCommits = "lost commits"
)

// UnknownFlight stands in for the timeout and settle_time of a destination whose settings are not known.
const UnknownFlight = 5*time.Minute + 30*time.Second

// forgottenDoubt returns the doubt that a message's results start in, and a history that says why. If the source has lost
// commits, those may have taken the message to the same state and sent its results.
func forgottenDoubt(was, now *Progress) (doubt Doubt, why History) {
	since := cmp.Or(was.Doubt.Since, now.Doubt.Since)
	if since.IsZero() {
		return doubt, why
	}
	for _, try := range cmp.Or(now.History, was.History).Tries() {
		if try.Verdict == OperatorPrefix+ActionRestored || try.Verdict == OperatorPrefix+ActionLostCommits {
			try.State, try.Omitted, try.Reached = Retrying, 0, nil
			doubt, why = Doubt{Since: since, QuietAt: try.At.Add(UnknownFlight)}, History("").With(try)
		}
	}
	return doubt, why
}
