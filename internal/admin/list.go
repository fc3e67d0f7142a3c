package admin

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/relay/relay/internal/outbox"
	"github.com/relay/relay/internal/outbox/sqlstore"
	"github.com/relay/relay/internal/redact"
)

// The sizes of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 100_000
)

// placeSlack is how far the order of creation may differ from the order of seq, as when the source's clock is set back.
const placeSlack = 5 * time.Minute

// Message is a message without its content.
type Message struct {
	ID          string       `json:"message_id"`
	Destination string       `json:"destination"`
	Key         string       `json:"ordering_key"`
	Type        string       `json:"type"`
	Tenant      string       `json:"tenant"`
	State       outbox.State `json:"state"`
	Attempts    int          `json:"attempts"`
	LastError   string       `json:"last_error"`
	Endpoint    string       `json:"endpoint"`
	// InDoubt says that the message may have taken effect. It may be sent again until ResendUntil, if that is known,
	// and WindowClosed says that this time has passed. A request may still be on its way until QuietAt.
	InDoubt      bool      `json:"in_doubt"`
	WindowClosed bool      `json:"window_closed"`
	DoubtSince   time.Time `json:"doubt_since,omitzero"`
	ResendUntil  time.Time `json:"resend_until,omitzero"`
	QuietAt      time.Time `json:"quiet_at,omitzero"`
	BeingSent    bool      `json:"being_sent"`

	ResultCode   int       `json:"result_code,omitempty"`
	ResultStatus string    `json:"result_status,omitempty"`
	CreatedAt    time.Time `json:"created_at"`
	DeliverAt    time.Time `json:"deliver_at,omitzero"`
	// NextAt is when the relay next sends it or looks it up, if it waits for a time.
	NextAt    time.Time `json:"next_at,omitzero"`
	SettledAt time.Time `json:"settled_at,omitzero"`
	ReissueOf string    `json:"reissue_of,omitempty"`
	// ErasedAt is when an operator removed the content.
	ErasedAt time.Time `json:"erased_at,omitzero"`
}

func (a *Admin) message(r *outbox.Record, now time.Time) Message {
	t := a.terms(r.Destination)
	m := Message{
		ID: r.ID, Destination: r.Destination, Key: r.Key, Type: r.Type, Tenant: r.Tenant, State: r.State, Attempts: r.Attempts,
		LastError: r.LastError, Endpoint: r.Endpoint, InDoubt: r.Doubt.Exists(), WindowClosed: t.windowClosed(r.Doubt, now),
		DoubtSince: r.Doubt.Since, QuietAt: r.Doubt.QuietAt, BeingSent: r.BeingSent,
		ResultCode: r.Result.Code, ResultStatus: redact.Secrets(r.Result.Status), CreatedAt: r.CreatedAt,
		DeliverAt: cmp.Or(r.DeliverAt, r.FellDueAt), NextAt: r.WakeAt, SettledAt: r.SettledAt, ReissueOf: r.ReissueOf,
		ErasedAt: r.ErasedAt,
	}
	if deadline := r.Doubt.Deadline(t.window, t.flight); m.InDoubt && deadline.Before(outbox.Forever.ResendUntil(now, 0)) {
		m.ResendUntil = deadline
	}
	return m
}

// Takes reports whether an action could take the message, as far as its state shows.
func (m Message) Takes(action Action) bool {
	switch action {
	case Replay:
		return m.State != outbox.Pending && !m.State.Settled() && !m.WindowClosed
	case Resolve:
		return m.State != outbox.Pending
	case Erase:
		return m.State.Settled() && m.ErasedAt.IsZero()
	default:
		return !m.State.Settled()
	}
}

// ListRequest asks for a page of messages.
type ListRequest struct {
	Filter
	// Limit is DefaultLimit if it is zero.
	Limit int `json:"limit,omitempty"`
	// After is the Next of the page before.
	After string `json:"after,omitempty"`
}

// Page holds messages in the order of the outbox, in which one keeps its place when it settles.
type Page struct {
	Messages []Message `json:"messages"`
	// Next is empty once the search has ended.
	Next string `json:"next,omitempty"`
	// SearchedTo is set if the page ended for lack of time. Messages from about then on have yet to be searched.
	SearchedTo time.Time `json:"searched_to,omitzero"`
}

// parseCursor reads the last place that a search has passed.
func parseCursor(text string) (int64, error) {
	seq, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
	if err != nil {
		return 0, invalid("%q is not the end of a page", text)
	}
	return seq, nil
}

// List returns a page of messages. Delivered messages are indexed only by key and by tenant. A search through millions
// of them by anything else ends its page after a moment, and the next page goes on from there.
func (a *Admin) List(ctx context.Context, request ListRequest) (*Page, error) {
	s := search{Admin: a, limit: cmp.Or(request.Limit, DefaultLimit)}
	var filterErr, cursorErr error
	s.filter, filterErr = checkFilter(request.Filter)
	s.after, cursorErr = parseCursor(request.After)
	if err := cmp.Or(filterErr, cursorErr, checkLimit(s.limit)); err != nil {
		return nil, err
	}
	s.endBy = time.Now().Add(a.searchTime)
	if err := a.view(ctx, s.run); err != nil {
		return nil, err
	}
	return &s.page, nil
}

func checkLimit(limit int) error {
	if limit < 1 || limit > MaxLimit {
		return invalid("the limit must be from 1 to %d", MaxLimit)
	}
	return nil
}

// search finds the messages that match a filter, a page at a time.
type search struct {
	*Admin
	filter Filter
	limit  int
	endBy  time.Time
	// after is where the page begins, and at how far the settled messages have been searched.
	after, at int64
	// found holds messages by their places. One may settle between two queries, and so come from both.
	found map[int64]Message
	page  Page
}

// run fills the next page.
func (s *search) run(ctx context.Context, v *sqlstore.View) (err error) {
	if s.filter, err = asStored(ctx, v, s.filter); err != nil {
		return err
	}
	s.found, s.at, s.page = map[int64]Message{}, s.after, Page{Messages: []Message{}}
	take := func(r *outbox.Record) { s.found[r.Seq] = s.message(r, v.Now) }
	// A cancelled message is kept with the unsettled ones until a relay has settled it.
	if allowsAny(s.filter, stateGroups["unsettled"]) || allowsAny(s.filter, []outbox.State{outbox.Discarded}) {
		err = v.Unsettled(ctx, s.filter, s.after, s.wanted(), take)
	}
	if err == nil && allowsAny(s.filter, stateGroups["settled"]) {
		err = s.searchSettled(ctx, v, take)
	}
	places := slices.Sorted(maps.Keys(s.found))
	if !s.page.SearchedTo.IsZero() {
		places = slices.DeleteFunc(places, func(seq int64) bool { return seq > s.at })
		s.endPage(s.at)
	}
	if len(places) > s.limit {
		places, s.page.SearchedTo = places[:s.limit], time.Time{}
		s.endPage(places[s.limit-1])
	}
	for _, seq := range places {
		s.page.Messages = append(s.page.Messages, s.found[seq])
	}
	return err
}

// endPage says after which place the next page begins.
func (s *search) endPage(last int64) { s.after, s.page.Next = last, strconv.FormatInt(last, 10) }

// wanted counts one message beyond the page, which shows whether another page follows.
func (s *search) wanted() int64 { return int64(s.limit + 1) }

// end returns the place beyond which no message could be on the page.
func (s *search) end() int64 {
	if len(s.found) <= s.limit {
		return math.MaxInt64
	}
	return slices.Sorted(maps.Keys(s.found))[s.limit]
}

func (s *search) searchSettled(ctx context.Context, v *sqlstore.View, take func(*outbox.Record)) error {
	if err := s.skipOlder(ctx, v); err != nil {
		return err
	}
	if s.filter.Key != "" || s.filter.Tenant != "" {
		return v.Settled(ctx, s.filter, s.at, s.end(), s.wanted(), take)
	}
	for end := s.end(); s.at < end; end = s.end() {
		stretch, err := v.StretchAfter(ctx, s.at, s.stretch)
		if err != nil || stretch.Last == 0 {
			return err
		}
		if !s.isOlder(stretch) {
			if err := v.Settled(ctx, s.filter, s.at, min(stretch.Last, end), s.wanted(), take); err != nil {
				return err
			}
		}
		if s.at = stretch.Last; time.Now().After(s.endBy) && !stretch.PlacedBy.IsZero() {
			return s.breakOff(ctx, v, stretch)
		}
	}
	return nil
}

// isOlder reports whether every message up to the end of the stretch was created before the filter's Since.
func (s *search) isOlder(stretch sqlstore.Stretch) bool {
	return !stretch.PlacedBy.IsZero() && !stretch.PlacedBy.Add(placeSlack).After(s.filter.Since)
}

// skipOlder moves the cursor past messages that are too old for the filter, by halving. Each move is safe by itself, so
// times that are out of order can only make it skip less.
func (s *search) skipOlder(ctx context.Context, v *sqlstore.View) error {
	for length := int64(1) << 60; !s.filter.Since.IsZero() && length > s.stretch/100; length /= 2 {
		stretch, err := v.StretchAfter(ctx, s.at, length)
		if err != nil || stretch.Last == 0 {
			return err
		}
		length = min(length, stretch.Last-s.at)
		if s.isOlder(stretch) {
			s.at = stretch.Last
		}
	}
	return nil
}

func (s *search) breakOff(ctx context.Context, v *sqlstore.View, searched sqlstore.Stretch) error {
	rest, err := v.StretchAfter(ctx, searched.Last, 1)
	if rest.Last != 0 {
		s.page.SearchedTo = searched.PlacedBy
	}
	return err
}
