package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const adminToken = "a-token-for-the-benchmark-alone"

// operatorCases times what an operator waits for, in a small outbox and in a large one.
func operatorCases(n int) []benchCase {
	beside := func(name string, kept, dead int) side {
		return side{name, func(ctx context.Context, l *lab) (figure, error) {
			r := &relay{before: keep(kept), settings: "admin: {token: " + adminToken + "}"}
			stuck := waiting(dead, "destination, ordering_key, lane, state, attempts, last_error", "'d0', 's' || n, 2, 'dead', 1, 'HTTP 400'")
			if err := r.prepare(ctx, l, standard(0), endpoint{Kind: kindHTTP, Address: nowhere}); err != nil {
				return figure{}, err
			}
			if err := stuck(ctx, l, r); err != nil {
				return figure{}, err
			}
			if err := l.settle(ctx); err != nil {
				return figure{}, err
			}
			steps, err := operator{ctx, l, r}.steps(kept, dead)
			if err != nil {
				return figure{}, err
			}
			return timeSteps(steps)
		}}
	}
	return []benchCase{{"width: operators", "ms in all", []side{beside("large", 50*n, n*2/5), beside("small", 1000, 40)}}}
}

type step struct {
	name string
	run  func() error
}

func timeSteps(steps []step) (f figure, err error) {
	for _, s := range steps {
		began := time.Now()
		if err := s.run(); err != nil {
			return figure{}, fmt.Errorf("%s: %w", s.name, err)
		}
		took := time.Since(began).Milliseconds()
		f.value += float64(took)
		f.note += fmt.Sprintf("\n    %6d  %s", took, s.name)
	}
	return f, nil
}

// operator reaches one relay through the command line, the console and the API.
type operator struct {
	ctx context.Context
	*lab
	*relay
}

func (o operator) steps(kept, dead int) ([]step, error) {
	err := errors.Join(o.saveIDs("one.txt", kept/2, 1), o.saveIDs("dead.txt", kept+1, dead/40))
	if err != nil {
		return nil, err
	}
	return []step{
		o.types("status"), o.types("tenants"), o.types("locks"), o.types("list"), o.types("list --state stuck"),
		o.types("list --state rejected"), o.types("list --state unsettled"), o.types("list --error 400"),
		o.types("list --key k7"), o.types("list --key absent"), o.types("list --since 1s"),
		o.types("list --key k7 --since 24h --limit 5000"), o.types("list --tenant t7 --since 24h"), o.types("list --tenant absent"),
		o.types("list --state dead --all --format csv"),
		{"start-up, until ready", o.startUp},
		o.gets("/"), o.gets("/stuck"), o.gets("/tenants"), o.gets("/locks"), o.gets("/transfers"), o.gets("/messages"),
		o.gets("/messages?state=dead"), o.gets("/messages?tenant=t7"), o.gets("/actions/replay?state=dead"),
		o.gets("/api/v1/status"), o.gets("/api/v1/tenants"), o.gets("/api/v1/messages?state=dead"), o.gets("/metrics"),
		o.types("pause d0 --tenant t7"), o.types("resume d0 --tenant t7"),
		o.posts("destinations/d0/pause", `{"tenant": "t7"}`), o.posts("destinations/d0/resume", `{"tenant": "t7"}`),
		o.types("erase --ids-from one.txt --yes"), o.types("erase --key k8 --yes"), o.posts("erase", `{"filter": {"key": "k18"}}`),
		o.types("erase --tenant t9 --yes"),
		{"schedule 1,000 messages", o.schedule}, {"cancel them, each in a transaction of its own", o.cancel},
		o.types("pause d0"), o.types("reissue --ids-from dead.txt --header Intent=2 --yes"),
		o.posts("replay", `{"filter": {"states": ["dead"]}, "dry_run": true}`), o.types("replay --state dead --yes"),
		o.types("audit"), o.gets("/audit"), o.gets("/api/v1/audit"),
	}, nil
}

// saveIDs writes a file with the ids of so many messages, from a place in the outbox on.
func (o operator) saveIDs(file string, from, count int) error {
	rows, _ := o.source.Query(o.ctx, "SELECT message_id FROM outbox.messages WHERE seq >= $1 ORDER BY seq LIMIT $2", from, count)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return errors.Join(err, os.WriteFile(filepath.Join(o.dir, file), []byte(strings.Join(ids, "\n")), 0o600))
}

func (o operator) types(line string) step {
	return step{line, func() error { return o.command(o.ctx, strings.Fields(line)...) }}
}

func (o operator) gets(path string) step {
	return step{"GET " + path, func() error { return o.ask(http.MethodGet, path, "") }}
}

func (o operator) posts(action, body string) step {
	return step{"POST " + action + " " + body, func() error { return o.ask(http.MethodPost, "/api/v1/"+action, body) }}
}

func (o operator) ask(method, path, body string) error {
	request, err := http.NewRequestWithContext(o.ctx, method, "http://"+o.listen+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return err
}

func (o operator) startUp() error {
	if _, err := o.relay.start(o.ctx, o.lab); err != nil {
		return err
	}
	return until(o.ctx, lookEvery, func() (bool, error) { return o.ask(http.MethodGet, "/readyz", "") == nil, nil })
}

func (o operator) schedule() error {
	return o.source.run(o.ctx, `INSERT INTO outbox.messages (destination, message_id, payload, deliver_at)
		SELECT 'd0', 'reminder-' || n, '{}', now() + interval '1 day' FROM generate_series(1, 1000) n`)
}

func (o operator) cancel() (err error) {
	for n, cancelled := 1, true; n <= 1000 && err == nil; n++ {
		if err = o.source.QueryRow(o.ctx, "SELECT outbox.cancel($1)", fmt.Sprint("reminder-", n)).Scan(&cancelled); err == nil && !cancelled {
			err = errors.New("it answered false")
		}
	}
	return err
}
