package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/relay/relay/internal/admin"
	"github.com/relay/relay/internal/outbox"
)

// preview is the page that asks before messages are changed. The relay keeps nothing between it and its confirmation,
// which may reach another relay. So its form carries the ticket, which names each message as it was shown.
type preview struct {
	// Report is nil until the operator has said what a resolve found out.
	*admin.Report
	Request admin.Request
	// Selection is the query that chooses the messages.
	Selection url.Values
	// Problem says why a confirmation was not carried out.
	Problem string
	// Findings holds the resolutions that would take some of the messages, until the operator has chosen one.
	Findings map[admin.Resolution]bool
}

// MayRepeat reports whether the action could make an effect happen twice.
func (p preview) MayRepeat() bool {
	return p.Request.Action == admin.Reissue || p.Request.As == admin.AsNotApplied
}

// Unresolved reports whether the action takes any unresolved message.
func (p preview) Unresolved() bool { return p.From[outbox.Unresolved] > 0 }

func selectionOf(r *http.Request, q *query) (admin.Request, error) {
	request := admin.Request{
		Action: admin.Action(r.PathValue("action")), IDs: q.list("id"), Filter: q.filter(), Limit: q.number("limit"),
		As: admin.Resolution(q.text("as")), Author: authorOf(r),
		// A finding of not-applied is confirmed with a tick that says so.
		Rechecked: true,
	}
	q.text("from") // the search in which the ids were ticked
	if len(request.IDs) == 0 && request.Filter.IsZero() {
		q.refuse("no messages were chosen; go back and tick some, or search first")
	}
	return request, q.check()
}

func (s *Handler) preview(ctx context.Context, r *http.Request, q *query) (p preview, err error) {
	p.Selection = q.values
	if p.Request, err = selectionOf(r, q); err != nil {
		return p, err
	}
	if p.Request.Action == admin.Resolve && p.Request.As == "" {
		if p.Findings, err = s.findings(ctx, p.Request); err != nil || len(p.Findings) > 0 {
			return p, err
		}
		p.Request.As = admin.AsNotApplied // whose preview says why nothing can be resolved
	}
	p.Report, err = s.previewWithTicket(ctx, p.Request)
	return p, err
}

func (s *Handler) findings(ctx context.Context, request admin.Request) (map[admin.Resolution]bool, error) {
	possible := map[admin.Resolution]bool{}
	for _, request.As = range []admin.Resolution{admin.AsDelivered, admin.AsRejected, admin.AsNotApplied} {
		plan, err := s.admin.Plan(ctx, request)
		if err != nil {
			return nil, err
		}
		if plan.Preview.Changed > 0 {
			possible[request.As] = true
		}
	}
	return possible, nil
}

// Possible reports whether a resolution is among the Findings.
func (p preview) Possible(as admin.Resolution) bool { return p.Findings[as] }

// previewWithTicket previews only the oldest messages if a ticket cannot hold them all.
func (s *Handler) previewWithTicket(ctx context.Context, request admin.Request) (*admin.Report, error) {
	// An erase takes results and copies on top of its limit.
	for most := admin.MaxTicketMessages; most > 0; most = min(most/2, admin.TicketMessages) {
		request.Limit = min(cmp.Or(request.Limit, most), most)
		plan, err := s.admin.Plan(ctx, request)
		if err != nil {
			return nil, err
		}
		if plan.Preview.Ticket = plan.Ticket(); plan.Preview.Ticket != "" {
			return plan.Preview, nil
		}
	}
	return nil, unreadable(errors.New("the preview is too large to confirm; choose fewer messages"))
}

// outcome is the page that says what an action did.
type outcome struct {
	*admin.Report
	// Selection is the query that chose the messages.
	Selection url.Values
	// Problem says why it stopped early.
	Problem string
}

// ResultDropped reports whether a message has kept another answer than the one that the operator gave.
func (o outcome) ResultDropped() bool {
	return slices.ContainsFunc(o.PassedOver, func(p admin.PassedOver) bool { return p.Why == admin.OtherResult })
}

// forLater leaves out the texts that an erase would have to remove.
func (o outcome) forLater() outcome {
	o.Report = new(*o.Report)
	o.Sample = nil
	search, _ := url.ParseQuery(o.Selection.Get("from")) // what cannot be read leads nowhere
	if cmp.Or(o.Selection.Get("error"), o.Selection.Get("cause"), search.Get("error"), search.Get("cause")) != "" {
		o.Selection = nil
	}
	return o
}

// origin returns the address of the search or the one message that a selection came from, or "".
func origin(selection url.Values) string {
	switch ids := selection["id"]; {
	case selection.Has("from"):
		search, _ := url.ParseQuery(selection.Get("from")) // what can be read of it will do
		return address("/messages", search)
	case len(ids) == 1:
		return address("/message", nil, "id", ids[0])
	case len(ids) > 1 || len(selection) == 0:
		return ""
	}
	return address("/messages", selection, "limit", "", "as", "")
}

// postedTicket reads the form of a confirmation.
func postedTicket(r *http.Request) (string, error) {
	if err := r.ParseForm(); err != nil {
		return "", unreadable(err)
	}
	ticket := r.PostForm.Get("ticket")
	if ticket == "" {
		return "", unreadable(errors.New("an action must be confirmed from its preview"))
	}
	return ticket, nil
}

func (s *Handler) confirm(w http.ResponseWriter, r *http.Request) error {
	ticket, err := postedTicket(r)
	if err != nil {
		return err
	}
	shownBefore := preview{Selection: r.URL.Query()}
	if shownBefore.Request, err = selectionOf(r, queryOf(r)); err != nil {
		return err
	}
	if shownBefore.Request.Mend, err = postedMend(r); err != nil {
		return err
	}
	request := shownBefore.Request
	request.IDs, request.Filter, request.Limit = nil, admin.Filter{}, 0
	request.Ticket, request.Result, request.Results = ticket, r.PostForm.Get("result"), map[string]string{}
	for _, id := range shownBefore.Request.IDs {
		if result := r.PostForm.Get("result of " + id); result != "" {
			request.Results[id] = result
		}
	}

	if again := shownBefore; again.MayRepeat() && r.PostForm.Get("understood") == "" {
		plan, err := within(s, s.limits.preview, w, r, func(ctx context.Context) (*admin.Plan, error) { return s.admin.Plan(ctx, request) })
		if err != nil {
			return err
		}
		again.Report, again.Problem = plan.Preview, "Nothing was done: tick the box to accept that the effect may repeat."
		again.Ticket = ticket
		return render(w, r, http.StatusConflict, "preview", shown[preview]{View: again})
	}
	return s.start(w, r, doings[request.Action], "/audit", func(ctx context.Context, progress func(string, int, int)) (*outcome, error) {
		plan, err := s.admin.Plan(ctx, request)
		if err != nil {
			return nil, err
		}
		tell := func(done, total int) { progress("messages", done, total) }
		tell(0, plan.Preview.Changed)
		report, err := plan.Apply(ctx, tell)
		return &outcome{Report: report, Selection: shownBefore.Selection}, err
	})
}

var doings = map[admin.Action]string{
	admin.Replay: "Replaying messages", admin.Discard: "Discarding messages", admin.Resolve: "Resolving messages",
	admin.Reissue: "Reissuing messages", admin.Erase: "Erasing messages",
}
