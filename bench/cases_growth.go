package main

import (
	"context"
	"fmt"
	"time"
)

// keep adds settled messages as the relay leaves them.
func keep(n int) func(context.Context, *lab) error {
	return func(ctx context.Context, l *lab) error {
		return l.source.run(ctx, fmt.Sprintf(`INSERT INTO outbox.messages
			(destination, ordering_key, payload, lane, state, attempts, settled_at)
			SELECT 'd0', 'k' || n %% 1000, %s, 3, 'delivered', 1, now() FROM generate_series(1, %d) n`, standard(n).payloadSQL(), n),
			fmt.Sprintf("INSERT INTO outbox.destinations (name, delivered) VALUES ('d0', %d)", n))
	}
}

// waiting adds messages that are not part of the workload. values are expressions of n for columns.
func waiting(n int, columns, values string) func(context.Context, *lab) error {
	return func(ctx context.Context, l *lab) error {
		return l.source.run(ctx, fmt.Sprintf("INSERT INTO outbox.messages (payload, %s) SELECT %s, %s FROM generate_series(1, %d) n",
			columns, standard(n).payloadSQL(), values, n))
	}
}

// holdVacuum keeps a snapshot open for the rest of the run.
func holdVacuum(ctx context.Context, l *lab) error {
	conn, err := l.source.Acquire(ctx)
	if err != nil {
		return err
	}
	l.later(conn.Release)
	_, err = conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	return err
}

func growthCases(n int) []benchCase {
	const span = 20 * time.Second
	w, million := standard(n), 10*n
	const deadDestination = "  down:\n    http: {url: '" + nowhere + "'}\n    dedup_window: 24h\n"
	beside := func(name string, r *relay) side { return drain(name, r, w, natsSink) }
	return []benchCase{
		{"growth", perSecond + " to JetStream", []side{
			beside("plain", &relay{}),
			drain("10× the backlog", &relay{}, standard(million), natsSink),
			beside("50× kept", &relay{before: keep(5 * million)}),
			beside("10× scheduled", &relay{before: waiting(million, "destination, deliver_at", "'d0', now() + interval '1 day'")}),
			beside("10× parked", &relay{before: waiting(million, "destination, ordering_key, lane, state",
				"'d0', 'k' || n % 100 * 10 || '-stuck', 2, CASE WHEN n <= 100 THEN 'dead' ELSE 'pending' END")}),
			beside("10× for a dead one", &relay{before: waiting(million, "destination", "'down'"), settings: deadDestination}),
			beside("50 destinations", &relay{destinations: 50}),
			beside("vacuum held back", &relay{before: holdVacuum}),
		}},
		{"sustained", "business transactions a second", []side{
			business("plain", &relay{}, span),
			business("retention of 2 s", &relay{settings: "retention: 2s"}, span),
			business("vacuum held back", &relay{before: holdVacuum}, span),
		}},
	}
}
