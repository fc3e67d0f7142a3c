package admin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/relay/relay/internal/outbox"
	"github.com/relay/relay/internal/outbox/sqlstore"
)

const (
	actionPause  = "pause"
	actionResume = "resume"
	// drainPoll is the gap between looks at what is still in flight.
	drainPoll = 100 * time.Millisecond
)

// PauseRequest asks to pause or resume a destination, or one tenant of it.
type PauseRequest struct {
	Destination string `json:"destination"`
	// Tenant is empty for the whole destination, so whoever reads a request must refuse one that was given as empty.
	Tenant string `json:"tenant,omitempty"`
	Author
	DryRun bool `json:"dry_run,omitempty"`
	// Ticket is that of a dry run. With it, the request is refused if anybody has paused or resumed the same since.
	Ticket string `json:"-"`
	// Sure pauses a tenant that no message names even if its name looks like a slip, as a Ticket does.
	Sure bool `json:"-"`
}

// Pause stops a destination or one of its tenants on every relay, until it is resumed.
func (a *Admin) Pause(ctx context.Context, request PauseRequest) (*PauseReport, error) {
	s, err := a.newSwitch(request, actionPause)
	if err == nil {
		err = s.throw(ctx, func(ctx context.Context, o *sqlstore.Operator) error {
			if earlier := s.report.Earlier; !s.report.Changed {
				// A further reason is recorded, and makes older forms to resume out of date.
				if !s.doneAt.IsZero() || request.Reason == "" || earlier != nil && earlier.Reason == request.Reason {
					return nil
				}
				s.report.ReasonAdded = true
				return o.Log(ctx, s.audit, nil)
			}
			return pause(ctx, o, request.Tenant, s.audit)
		})
	}
	if err != nil {
		return nil, err
	}
	return s.report, nil
}

func pause(ctx context.Context, o *sqlstore.Operator, tenant string, audit outbox.AuditAction) (err error) {
	if tenant == "" {
		err = o.SetPaused(ctx, true)
	} else {
		err = o.PauseTenant(ctx, tenant)
	}
	if err != nil {
		return err
	}
	return o.Log(ctx, audit, nil)
}

// pauseSwitch is one request to pause or to resume.
type pauseSwitch struct {
	*Admin
	PauseRequest
	audit  outbox.AuditAction
	report *PauseReport
	// previewed is the part of the ticket that stands for the state that its dry run found.
	previewed string
	// doneAt is when the ticket was first confirmed, or zero.
	doneAt time.Time
	// stored says that the source holds a state of the tenant.
	stored bool
}

// pauseTicket has three parts: the run of all its confirmations, and digests of what it is for and of the state that it found.
var pauseTicket = regexp.MustCompile(`^([-0-9a-f]{36})\.([0-9a-f]{24})\.([0-9a-f]{24})$`)

// newSwitch checks a request.
func (a *Admin) newSwitch(request PauseRequest, action string) (*pauseSwitch, error) {
	request.Destination = orUnpadded(request.Destination)
	s := &pauseSwitch{Admin: a, PauseRequest: request, audit: request.auditAction(action), report: &PauseReport{
		Destination: request.Destination, Tenant: request.Tenant, DryRun: request.DryRun, Paused: action == actionPause, Warnings: []string{},
	}}
	if s.Tenant != "" {
		s.audit.Selection = Filter{Tenant: s.Tenant}.String()
	}
	if s.Ticket != "" {
		parts := pauseTicket.FindStringSubmatch(strings.TrimSpace(s.Ticket))
		if parts == nil || uuid.Validate(parts[1]) != nil {
			return nil, errDamagedTicket
		}
		if parts[2] != s.purpose() {
			return nil, invalid("the ticket is for another action, destination or tenant")
		}
		s.audit.Run, s.previewed = parts[1], parts[3]
	}
	return s, cmp.Or(request.Check(), checkTenant(s.Tenant))
}

func (s *pauseSwitch) ticketFor(state string) string {
	return strings.Join([]string{s.audit.Run, s.purpose(), state}, ".")
}

func (s *pauseSwitch) purpose() string { return digestOf(s.audit.Action, s.Destination, s.Tenant) }

func digestOf(facts ...any) string {
	digest := sha256.Sum256([]byte(outbox.ToJSON(facts)))
	return hex.EncodeToString(digest[:12])
}

// throw fills in the report and, unless this is a dry run, makes the change under the lease's lock.
func (s *pauseSwitch) throw(ctx context.Context, change func(context.Context, *sqlstore.Operator) error) error {
	err := s.view(ctx, func(ctx context.Context, v *sqlstore.View) error {
		if err := cmp.Or(s.checkKnown(ctx, v, s.Destination), s.observe(ctx, v)); err != nil {
			return err
		}
		return s.vetTenant(ctx, v)
	})
	if err != nil || s.DryRun {
		return err
	}
	return (&pacer{admin: s.Admin}).operate(ctx, s.Destination, func(ctx context.Context, o *sqlstore.Operator) error {
		if err := s.observe(ctx, o.View); err != nil {
			return err
		}
		return change(ctx, o)
	})
}

// observe reports the state that the request finds, and refuses the request if it no longer fits.
func (s *pauseSwitch) observe(ctx context.Context, v *sqlstore.View) (err error) {
	lease, r := v.Leases[s.Destination], s.report
	if v.Restoring && !r.Paused {
		return ErrRestoring
	}
	v = v.OfTenant(s.Tenant)
	if r.InFlight, err = v.InFlight(ctx, s.Destination); err != nil {
		return err
	}
	paused := lease.Paused && s.Tenant == ""
	r.Owner, r.Breakers, r.TenantsPaused, r.DestinationPaused = lease.Owner, 0, 0, lease.Paused && s.Tenant != ""
	err = v.TenantStates(ctx, s.Destination, func(_ string, state outbox.TenantState) {
		switch {
		case s.Tenant != "":
			paused, s.stored = state.Paused, true
		case state.Paused:
			r.TenantsPaused++
		}
		// The state with no name repeats the lease's.
		if !r.Paused && state.Name != "" && (!state.Breaker.Since.IsZero() || state.WaitUntil.After(v.Now)) {
			r.Breakers++
		}
	})
	switch {
	case lease.Breaker.Since.IsZero() || r.Paused:
	case s.Tenant == "":
		r.Breakers++
	default:
		r.DestinationFailing = true
	}
	if r.Changed = paused != r.Paused; err != nil || !paused && !s.DryRun && s.Ticket == "" {
		return err
	}
	return s.checkTicket(ctx, v, paused)
}

// checkTicket notes the pause in force, holds the request to its ticket, and gives one to a dry run.
// The run of the last pause tells one pause from the next.
func (s *pauseSwitch) checkTicket(ctx context.Context, v *sqlstore.View, paused bool) error {
	pauses, err := v.LatestAudited(ctx, s.Destination, actionPause)
	if err != nil {
		return err
	}
	var lastRun string
	if last := pauses[s.Tenant]; last != nil {
		if lastRun = last.Run; paused && last.Run != s.audit.Run {
			s.report.Earlier = last
			if s.report.inForce, err = s.pausesInForce(ctx, v); err != nil {
				return err
			}
		}
	}
	state := digestOf(paused, lastRun)
	if s.DryRun {
		s.report.Ticket = s.ticketFor(state)
	}
	if s.Ticket == "" {
		return nil
	}
	if s.report.Changed && s.previewed != state {
		return fmt.Errorf("%w: %s has been paused or resumed since, so nothing was done; look again%s", ErrStalePreview, s.report.Subject(),
			strings.TrimSuffix(". "+s.report.PausedBy(), ". "))
	}
	done, err := v.Audit(ctx, AuditFilter{Run: s.audit.Run}, 1)
	if len(done) > 0 {
		s.doneAt, s.report.Breakers = done[0].At, 0
	}
	return err
}

// pausesInForce returns all since the last resume, the newest first, so that nobody lifts one unseen.
func (s *pauseSwitch) pausesInForce(ctx context.Context, v *sqlstore.View) ([]sqlstore.AuditEntry, error) {
	resumes, err := v.LatestAudited(ctx, s.Destination, actionResume)
	if err != nil {
		return nil, err
	}
	pauses, err := v.Audit(ctx, AuditFilter{Destination: s.Destination, Action: actionPause}, math.MaxInt32)
	resumed := cmp.Or(resumes[s.Tenant], &sqlstore.AuditEntry{})
	pauses = slices.DeleteFunc(pauses, func(e sqlstore.AuditEntry) bool {
		return e.Tenant != s.Tenant || e.Seq < resumed.Seq || e.Seq >= s.report.Earlier.Seq
	})
	return slices.Insert(pauses, 0, *s.report.Earlier), err
}

// vetTenant keeps anybody from believing that a misspelt name has paused or resumed the real tenant. A tenant may be paused
// before its first message, so an unknown name alone is no reason to refuse that.
func (s *pauseSwitch) vetTenant(ctx context.Context, v *sqlstore.View) error {
	if s.Tenant == "" || !s.report.Paused && (s.stored || s.Ticket != "") {
		return nil
	}
	unknown, err := lookUpTenant(ctx, v, s.Destination, s.Tenant)
	switch {
	case err != nil || unknown == nil:
		return err
	case !s.report.Paused:
		return fmt.Errorf("%w, and it is not paused, so nothing was resumed", unknown)
	case unknown.isSlip() && s.report.Changed && !s.DryRun && !s.Sure && s.Ticket == "":
		return fmt.Errorf("%w, so nothing was paused; if the name is right, confirm it with --yes or a dry run's ticket", unknown)
	}
	s.report.UnknownTenant = true
	s.report.Warnings = append(s.report.Warnings, unknown.Error()+", so the pause holds only later messages with exactly that name")
	return nil
}

// Drain waits up to limit until a destination, or the tenant of it if one is given, has nothing in flight. It returns how many
// messages still are.
func (a *Admin) Drain(ctx context.Context, destination, tenant string, limit time.Duration) (left int, err error) {
	for endBy := time.Now().Add(limit); ; time.Sleep(drainPoll) {
		err = a.view(ctx, func(ctx context.Context, v *sqlstore.View) (err error) {
			left, err = v.OfTenant(tenant).InFlight(ctx, destination)
			return err
		})
		if err != nil || left == 0 || time.Now().After(endBy) {
			return left, err
		}
	}
}
