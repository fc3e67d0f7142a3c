package admin

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/internal/outbox"
)

func FuzzTicket(f *testing.F) {
	f.Add("pay-1", uint64(7), uint(30), `{"ids":["a"],"states":["dead"],"digests":"AAAAAAAAAAA="}`)
	f.Add(`<"\`, uint64(0), uint(0), `{"ids":["a"],"states":[]}`)
	f.Fuzz(func(t *testing.T, id string, digest uint64, cut uint, content string) {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = io.WriteString(packer, content)
		_ = packer.Close()
		for _, text := range []string{content, base64.RawURLEncoding.EncodeToString(packed.Bytes())} {
			if read, versions, err := readTicket(text); err != nil && !errors.Is(err, errDamagedTicket) || len(versions) > len(read.IDs) {
				t.Errorf("%q gave %v, %v", text, versions, err)
			}
		}
		if !outbox.IsID(id) {
			return
		}
		version := Version{outbox.Dead, digest}
		text := (&Plan{leftOut: &Report{}, targets: []target{{id: id, version: version}}}).Ticket()
		if _, versions, err := readTicket(text + "\n"); err != nil || !maps.Equal(versions, map[string]Version{id: version}) {
			t.Errorf("%q came back as %v, %v", id, versions, err)
		}
		if _, _, err := readTicket(text[:cut%uint(len(text))]); err == nil {
			t.Errorf("the first %d bytes of %q pass for a ticket", cut%uint(len(text)), text)
		}
	})
}

func FuzzPauseTicket(f *testing.F) {
	f.Add("payments", "acme", uint(70), "a.b.c")
	f.Fuzz(func(t *testing.T, destination, tenant string, cut uint, other string) {
		read := func(ticket, action string) (*pauseSwitch, error) {
			request := PauseRequest{Destination: destination, Tenant: tenant, Author: Author{Actor: "tester"}, Ticket: ticket}
			return new(Admin).newSwitch(request, action)
		}
		dry, err := read("", actionPause)
		if err != nil {
			return
		}
		state := digestOf(other)
		ticket := dry.ticketFor(state)
		if s, err := read(ticket+"\n", actionPause); err != nil || s.audit.Run != dry.audit.Run || s.previewed != state {
			t.Errorf("%q came back as %+v, %v", ticket, s, err)
		}
		if _, err := read(ticket, actionResume); err == nil {
			t.Errorf("%q, which is for a pause, resumes", ticket)
		}
		part := ticket[:1+cut%uint(len(ticket)-1)]
		if _, err := read(part, actionPause); !errors.Is(err, errDamagedTicket) {
			t.Errorf("%q, which is cut short, gave %v", part, err)
		}
		if s, err := read(other, actionPause); err == nil && other != "" && s.ticketFor(s.previewed) != strings.TrimSpace(other) {
			t.Errorf("%q passes for a ticket", other)
		}
	})
}

func FuzzFilterWords(f *testing.F) {
	for _, seed := range []string{"2026-03-14 02:10 UTC", "2026-03-14T02:10:00.5+02:00", "3d", "90m", "Stuck, pending", "42"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 14, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		if at, err := ParseTime(text, now); err == nil {
			// The zero time would stand for no bound, and only a date can name the future.
			stored, err := time.Parse(time.RFC3339Nano, at.Format(time.RFC3339Nano))
			if err != nil || !stored.Equal(at) || at.IsZero() || at.After(now) && strings.Count(text, "-") < 2 {
				t.Errorf("%q is %v", text, at)
			}
		}
		states, err := ParseStates(text)
		if err == nil && (len(states) == 0 || slices.ContainsFunc(states, func(s outbox.State) bool { return !slices.Contains(outbox.States, s) })) {
			t.Errorf("%q is %q", text, states)
		}
	})
}
