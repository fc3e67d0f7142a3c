package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/internal/destination/envelope"
	"github.com/relay/relay/internal/lineage"
	"github.com/relay/relay/internal/outbox"
	"github.com/relay/relay/internal/outbox/sqlstore"
	"github.com/relay/relay/internal/roster"
	"github.com/relay/relay/internal/schedule"
)

var (
	// ErrInvalid is returned for a request that is wrong in itself. Nothing was changed.
	ErrInvalid = errors.New("invalid request")
	// ErrNotFound is returned by Show for an unknown id, and by Pause and Resume for an unknown destination or tenant.
	ErrNotFound = errors.New("not found")
	// ErrRestoring is returned by Resume, Plan and Apply until Restored has run to its end.
	ErrRestoring = errors.New("`relay restored` has not finished: let it finish, or run it again")
	// ErrForked is returned by Plan for messages that may have been sent in a history that the source has lost.
	ErrForked = errors.New("the source may have lost commits, so these messages may have taken effect whatever their state says. " +
		"A running relay settles that within two leases; if you know that nothing was lost, run `relay moved`")
	// ErrStalePreview is returned by Pause and Resume for a ticket from before the last pause or resume.
	ErrStalePreview = errors.New("the preview is out of date")
	// ErrUnsupported is returned by Locks if the source has one writer at a time.
	ErrUnsupported = errors.ErrUnsupported
)

const (
	// viewTimeout and transactionTimeout end a call on a silent link.
	viewTimeout        = 2 * time.Minute
	transactionTimeout = 30 * time.Second

	maxActor  = 200
	maxReason = 1000
)

// Admin operates one outbox. It is safe for concurrent use.
type Admin struct {
	store        *sqlstore.Store
	destinations map[string]*config.Terms
	schedules    schedule.All
	// envelope returns the rules for the headers of a destination's messages, as far as the configuration knows them.
	envelope func(destination string) *envelope.Envelope
	// digests are those of the destinations' settings, which only Status needs.
	digests func() map[string]roster.Digest
	// batchSize is the most messages that one transaction changes.
	batchSize int
	// stretch is how many settled messages one query of List reads, and searchTime how long List goes on.
	stretch    int64
	searchTime time.Duration
	// counted is the most settled messages that the status of one tenant counts, and held the most messages that Resume
	// holds in memory.
	counted, held int64
	// silence is how long a view waits for the source's next answer.
	silence time.Duration
}

// New returns the operations on an outbox. It uses no secret of any destination.
func New(store *sqlstore.Store, cfg *config.Config) *Admin {
	destinations := map[string]*config.Terms{}
	for name, d := range cfg.Destinations {
		destinations[name] = &d.Terms
	}
	digests := sync.OnceValue(func() map[string]roster.Digest { return roster.Digests(cfg) })
	envelopeOf := func(name string) *envelope.Envelope {
		if d := cfg.Destinations[name]; d != nil {
			if section, sends := d.Section.(envelope.Section); sends {
				return section.Envelope(d)
			}
		}
		return new(envelope.Envelope)
	}
	return &Admin{
		envelope: envelopeOf, store: store, destinations: destinations, digests: digests, batchSize: 500, stretch: 100_000, searchTime: 500 * time.Millisecond,
		silence: viewTimeout,
		counted: 50_000, held: 50_000, schedules: schedule.Of(cfg),
	}
}

// Settings returns the settings that New uses, for Config.Check. A default in the place of one that could
// not be read would make an unsafe action look safe.
func Settings(cfg *config.Config) (used []any) {
	for _, d := range cfg.Destinations {
		used = append(used, &d.Terms)
	}
	return used
}

// view gives up when the source falls silent, and not while it answers, so it bounds no backlog.
func (a *Admin) view(ctx context.Context, work func(context.Context, *sqlstore.View) error) error {
	silent := fmt.Errorf("the source has not answered for %v: %w", a.silence, context.DeadlineExceeded)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(a.silence, func() { cancel(silent) })
	defer watchdog.Stop()
	err := a.store.View(ctx, func(v *sqlstore.View) error {
		v.Answered = func() { watchdog.Reset(a.silence) }
		return work(ctx, v)
	})
	if err != nil && errors.Is(context.Cause(ctx), silent) {
		return silent
	}
	return err
}

func (a *Admin) examine(ctx context.Context) (*outbox.Lineage, error) {
	ctx, cancel := context.WithTimeout(ctx, viewTimeout)
	defer cancel()
	return lineage.Examine(ctx, a.store)
}

// terms is what the configuration says about a destination.
type terms struct {
	// window is Forever where only the destination itself knows it. Each message in doubt still has the deadline that
	// was stored when it was sent, and the relay checks again before it sends.
	window outbox.Window
	// flight is how long after its start a request may still take effect.
	flight time.Duration
	routes outbox.Routes
}

func (a *Admin) terms(destination string) terms { return termsOf(a.destinations[destination]) }

func termsOf(d *config.Terms) terms {
	if d == nil {
		return terms{window: outbox.Forever, flight: outbox.UnknownFlight}
	}
	t := terms{
		window: outbox.Forever, flight: d.Timeout + d.SettleTime,
		routes: config.RoutesOf(d.ResultsTo),
	}
	if d.DedupWindow != nil {
		t.window = *d.DedupWindow
	}
	return t
}

// windowClosed reports whether a message may have taken effect, and the destination would not recognise a repeat.
func (t terms) windowClosed(doubt outbox.Doubt, now time.Time) bool {
	return doubt.Exists() && (t.window == outbox.NoWindow || !now.Before(doubt.Deadline(t.window, t.flight)))
}

// Author says who acts, and why.
type Author struct {
	Actor  string `json:"actor"`
	Reason string `json:"reason"`
}

// Check refuses an author that the audit log cannot take.
func (a Author) Check() error {
	if strings.TrimSpace(a.Actor) == "" {
		return invalid("the actor is missing")
	}
	return cmp.Or(checkText("the actor", a.Actor, maxActor), checkText("the reason", a.Reason, maxReason))
}

func (a Author) auditAction(action string) outbox.AuditAction {
	return outbox.AuditAction{Run: uuid.NewString(), Action: action, Actor: a.Actor, Reason: a.Reason}
}

func checkText(name, text string, limit int) error {
	switch {
	case len(text) > limit:
		return invalid("%s is longer than %d bytes", name, limit)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return invalid("%s is not UTF-8 text", name)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
