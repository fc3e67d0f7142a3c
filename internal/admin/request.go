package admin

import (
	"cmp"
	"slices"

	"github.com/relay/relay/internal/outbox"
)

// Action is something that an operator does to messages.
type Action string

// The actions.
const (
	// Replay sends messages again under the same id, with a fresh budget of retries.
	Replay Action = "replay"
	// Discard gives messages up, and lets their keys go on.
	Discard Action = "discard"
	// Resolve records what a person found out.
	Resolve Action = outbox.ActionResolve
	// Reissue replaces messages by copies under new ids.
	Reissue Action = "reissue"
	// Erase removes the content of settled messages, and of all that was derived from them.
	Erase Action = "erase"
)

// Resolution is what a person found out about a message.
type Resolution string

// The resolutions.
const (
	AsDelivered  Resolution = "delivered"
	AsRejected   Resolution = "rejected"
	AsNotApplied Resolution = "not-applied"
)

// settles reports whether the finding is a final answer of the destination.
func (r Resolution) settles() bool { return r == AsDelivered || r == AsRejected }

const maxResultStatus = 200

// Request asks for an action on the messages with the given ids, those that match the filter, or with both, those of
// the ids that match. Resolve and Reissue need ids, and can be filtered only by tenant.
type Request struct {
	Action Action   `json:"action"`
	IDs    []string `json:"ids,omitempty"`
	Filter Filter   `json:"filter,omitzero"`
	// Limit is the most messages to change, the oldest first. Zero is no limit.
	Limit int `json:"limit,omitempty"`
	// Ticket confirms an earlier preview, and takes the place of IDs, Filter and Limit. See Plan.Ticket.
	Ticket string `json:"-"`
	Author

	// Mend is for Reissue.
	Mend

	// These are for Resolve. Result and ResultStatus are stored as the destination's answer.
	As           Resolution `json:"as,omitempty"`
	Result       string     `json:"result,omitempty"`
	ResultStatus string     `json:"result_status,omitempty"`
	// Results gives each message its own answer, by its id, in place of Result.
	Results map[string]string `json:"results,omitempty"`
	// Rechecked says that a person vouches for having asked the destination about the messages as the preview shows them.
	// Without it, a finding of AsNotApplied is taken for a repeat of an earlier one that had the same reason.
	Rechecked bool `json:"-"`
	// Unseen says that the plan is applied without anybody seeing its preview. That does not matter with a Ticket.
	Unseen bool `json:"-"`

	// inherited says that the messages came from another outbox, which may yet send them.
	inherited bool
}

// filterStates are the states that each action takes by filter.
var filterStates = map[Action][]outbox.State{
	Replay:  {outbox.Retrying, outbox.Dead, outbox.Unresolved},
	Discard: stateGroups["unsettled"],
	Erase:   stateGroups["settled"],
}

// name is the action as the audit log and a history show it.
func (request *Request) name() string { return nameOf(request.Action, request.As) }

func nameOf(action Action, as Resolution) string {
	if action == Resolve {
		return string(action) + " " + string(as)
	}
	return string(action)
}

// SelectedByIDs is the selection of an audit entry whose messages were named one by one.
const SelectedByIDs = "ids"

// selection is how the audit log says that the messages were chosen.
func (request *Request) selection() string {
	filter := request.Filter
	if request.Action == Erase {
		filter = withoutTexts(filter)
	}
	switch {
	case filter.IsZero():
		return SelectedByIDs
	case len(request.IDs) > 0:
		return SelectedByIDs + " and " + filter.String()
	default:
		return filter.String()
	}
}

func (request *Request) check() (err error) {
	if request.Filter, err = checkFilter(request.Filter); err != nil {
		return err
	}
	request.IDs = slices.Clone(request.IDs)
	for i, id := range request.IDs {
		request.IDs[i] = orUnpadded(id)
	}
	states := filterStates[request.Action]
	switch {
	case rules[request.Action] == nil:
		return invalid("%q is not an action", request.Action)
	case request.Ticket != "":
		if len(request.IDs) > 0 || !request.Filter.IsZero() || request.Limit != 0 {
			return invalid("a ticket names its messages itself, so it takes no ids, filter or limit")
		}
	case states == nil && (len(request.IDs) == 0 || request.Filter.String() != Filter{Tenant: request.Filter.Tenant}.String()):
		return invalid("%s takes ids, and no filter but the tenant", request.Action)
	case len(request.IDs) == 0 && request.Filter.IsZero():
		return invalid("%s needs ids or a filter; it never takes no filter to mean every message", request.Action)
	case !allowsAny(request.Filter, states):
		return invalid("%s takes only messages that are %s", request.Action, joinStates(states))
	case request.Limit < 0:
		return invalid("the limit must not be negative")
	}
	if i := slices.IndexFunc(request.IDs, func(id string) bool { return !outbox.IsID(id) }); i >= 0 {
		return invalid("%.140q is not a message id, which is 1 to 128 printable ASCII characters without spaces", request.IDs[i])
	}
	return cmp.Or(request.Check(), request.checkResolution(), request.checkMend())
}

func (request *Request) checkResolution() error {
	settles := request.As.settles()
	switch {
	case request.Action != Resolve && request.As != "":
		return invalid("only resolve takes a resolution")
	case request.Action == Resolve && !settles && request.As != AsNotApplied:
		return invalid("resolve needs what was found out: %s, %s or %s", AsDelivered, AsRejected, AsNotApplied)
	case request.Result != "" && len(request.Results) > 0:
		return invalid("give one result for all, or results by id, but not both")
	case !settles && (request.Result+request.ResultStatus != "" || len(request.Results) > 0):
		return invalid("only a message resolved as %s or %s has a result", AsDelivered, AsRejected)
	}
	ids := slices.Sorted(slices.Values(request.IDs))
	for id, result := range request.Results {
		if _, named := slices.BinarySearch(ids, id); request.Ticket == "" && !named {
			return invalid("there is a result for %.140q, which is not among the ids", id)
		}
		if err := checkText("a result", result, outbox.MaxResult); err != nil {
			return err
		}
	}
	return cmp.Or(checkText("the result", request.Result, outbox.MaxResult), checkText("the result's status", request.ResultStatus, maxResultStatus))
}

func joinStates(states []outbox.State) string {
	text := string(states[0])
	for i, state := range states[1:] {
		if i == len(states)-2 {
			text += " or " + string(state)
		} else {
			text += ", " + string(state)
		}
	}
	return text
}
