package delivery

import (
	"time"

	"github.com/relay/relay/internal/delivery/tuning"
	"github.com/relay/relay/internal/outbox"
)

// scheduleRecording decides how long a message that has just been judged may wait for its write.
func (p *Planner) scheduleRecording(e *entry, now time.Time) {
	s, set := &p.schedule, &p.tenure.set
	if e.State != outbox.Pending && e.update.State != outbox.Retrying {
		p.failures.forget(e.Seq)
	}
	s.failureWaits = s.failureWaits || !e.update.State.Settled()
	finished := tuning.Size{Messages: set.count[judged], Bytes: set.bytesIn[judged] + p.payloads.lentFor(judged)}
	if e.holdsKey || p.room().NeedsWrite(finished, set.answerBytes) {
		s.writes.RecordAt(now)
	} else if finished.Messages == 1 {
		s.writes.Linger(now, p.backlogged)
	}
}

// write returns a write if one is due, or nil. A write that has failed is repeated as it was.
func (p *Planner) write(now time.Time) *Call {
	t, s := p.tenure, &p.schedule
	if t.write == nil {
		leaving := p.wantsToLeave(now)
		if !leaving {
			p.chooseIntent(now)
		}
		p.sweepTenants(now)
		p.noteChange(t.set.unnamed)
		if p.shedSlowKeys(now); !leaving && !p.writeDue(now) {
			return nil
		}
		p.beginWrite(now, leaving)
	} else if s.writeDelay.lasts(now) {
		return nil
	}
	s.readLast = false
	return &Call{Write: t.write.request}
}

func (p *Planner) writeDue(now time.Time) bool {
	t, s := p.tenure, &p.schedule
	return t.set.count[intending] > 0 || t.shouldWrite(now) || s.writes.Due(now, t.set.count[judged] > 0) ||
		s.storedBreaker != p.shownBreaker() || len(s.records.changed) > 0
}

func (p *Planner) beginWrite(now time.Time, leaving bool) {
	t, s := p.tenure, &p.schedule
	request := &outbox.WriteRequest{
		Destination: p.policy.Destination, Owner: p.policy.Relay, Breaker: p.shownBreaker(),
		Lease: p.calls.latency.Lease(now, p.policy.Lease),
	}
	if !t.owed.refused {
		request.Tenants = p.statesToWrite()
	}
	t.beginWrite(now, request, leaving)
	request.ReleaseEach = p.room().ReleaseEach(len(request.Release), len(t.set.keys), p.pace.Expected(now))

	if requested := s.writes.Began(); requested {
		s.reads.Hint() // what was asked for may be the waking of a message
	}
	s.failureWaits = false
	p.pace.WriteBegan()
}

func (p *Planner) wrote(now time.Time, call *Call, reply Reply) {
	t, s, answer := p.tenure, &p.schedule, reply.Write
	if reply.Err != nil {
		t.writeFailed()
		// With nothing to record, handing the lease over is not worth holding up a stop.
		if s.writeDelay.failed(now, &p.policy); p.stopping && t.set.size == 0 && s.writeDelay.failures > 1 {
			p.endTenure(now)
		}
		return
	}
	s.writeDelay = retryDelay{}
	revised, written := answer.Revision != t.lease.revision, answer.Verdict == outbox.Written
	if goesOn := t.endWrite(answer, call.began, now); !goesOn {
		p.endTenure(now)
		return
	}

	if p.throttle.sends == 0 {
		// The keys have waited for the source, which does not show them to be slow. Parking them would add to its work.
		s.shedAt = s.shedAt.Add(now.Sub(call.began))
	}
	if written {
		if s.storedBreaker, s.searchAgain = call.Write.Breaker, true; len(call.Write.Release) > 0 {
			s.reads.Released(now)
		}
		p.wroteStates(call.Write.Tenants)
	}
	if revised {
		p.followResumes(answer.Tenants, now)
	}
	// Rows may be ready because an operator changed them, or because the write woke them or left them unsettled.
	if revised || written && (s.writes.Wakes(now) || leavesUnsettled(call.Write)) {
		s.reads.Hint()
	}
	var wakeAt time.Time
	if !answer.NextWake.IsZero() {
		wakeAt = p.judge.clock.surelyAfter(answer.NextWake)
	}
	s.writes.WakeAt(wakeAt)
}
