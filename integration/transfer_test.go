//go:build unix

package integration

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/relay/relay/internal/dialect"
	"github.com/relay/relay/internal/outbox"
	"github.com/relay/relay/internal/testkit/faultproxy"
	"github.com/relay/relay/internal/testkit/harness"
	"github.com/relay/relay/internal/testkit/testdb"
)

func TestTransferCommandsReportEachStateThroughKillsAndCuts(t *testing.T) {
	harness.Each(t, []dialect.Engine{dialect.Postgres}, func(s *harness.Stack) {
		books := testdb.New(s, dialect.Postgres)
		proxied, link := books.Proxied(s)
		s.Set("transfers.sales", map[string]any{
			"query": "SELECT n AS id FROM generate_series(1, :last) n", "params": map[string]string{"last": "integer"},
			"database": proxied.Address, "schema": books.Schema, "table": books.Schema + ".sales", "lock_timeout": "200ms",
		})
		expect := func(exit int, state string, args ...string) {
			s.Helper()
			p, status := s.Command(append([]string{"transfer"}, append(args, "--json")...)...)
			var report struct{ State string }
			if state != "" {
				s.Must(json.Unmarshal([]byte(p.Output()), &report))
			}
			if status != exit || report.State != state {
				s.Fatalf("transfer %v: exit status %d and state %q, want %d and %q", args, status, report.State, exit, state)
			}
		}
		run := []string{"run", "sales", "--batch", "b1", "--param", "last=50000"}
		status, abandon := []string{"status", "sales", "--batch", "b1"}, []string{"abandon", "sales", "--batch", "b1"}
		killAt := func(pattern string) {
			struck := strikeAt(link, pattern, faultproxy.Hold, faultproxy.Pass)
			worker := s.Spawn(nil, append([]string{"transfer"}, run...)...)
			s.Await("a request that matches "+pattern, struck)
			worker.Kill()
		}

		expect(1, "unresolved", run...) // not migrated
		s.MustCommand("migrate")
		books.MustExec(s, "CREATE TABLE {schema}.sales (id int)")
		expect(2, "", "run", "sales", "--batch", "b1", "--param", "last=many")
		expect(2, "", "run", "other", "--batch", "b1")
		expect(2, "", "run", "sales")

		killAt("PGCOPY")
		expect(0, "incomplete", status...)
		link.CutAll()
		strikeAt(link, "PGCOPY", faultproxy.Cut, faultproxy.Pass)
		expect(3, "incomplete", run...)

		// The worker dies with its transaction open, and the target does not hear of it.
		killAt(`\.sales \("id"\)`)
		expect(0, "unresolved", status...)
		expect(4, "unresolved", run...)
		expect(1, "unresolved", abandon...)
		if listed := s.MustCommand("transfer", "list"); !regexp.MustCompile(`sales +b1 +unresolved +50000`).MatchString(listed) {
			s.Fatalf("the list is:\n%s", listed)
		}

		link.CutAll()
		expect(0, "committed", append(run, "--wait", "1m")...)
		expect(0, "committed", run...)
		expect(1, "committed", "run", "sales", "--batch", "b1", "--param", "last=1")
		expect(1, "committed", abandon...)
		expect(0, "incomplete", "abandon", "sales", "--batch", "b2", "--dry-run")
		expect(0, "abandoned", "abandon", "sales", "--batch", "b2")
		expect(1, "abandoned", "run", "sales", "--batch", "b2", "--param", "last=1")
		for limit, cut := range map[string]bool{"1": true, "2": false, "1000000": false} {
			if p, status := s.Command("transfer", "list", "--limit", limit); status != 0 || strings.Contains(p.Log(), "There are more") != cut {
				s.Errorf("a list of %s of two batches says: %s", limit, p.Log())
			}
		}
		if got := testdb.Value[string](s, books, "SELECT count(*) || ' ' || count(DISTINCT id) FROM {schema}.sales"); got != "50000 50000" {
			s.Fatalf("the target's rows, and its distinct ids: %s", got)
		}
	})
}

func TestAMessageStartsATransferThatOutlastsACut(t *testing.T) {
	harness.Each(t, []dialect.Engine{dialect.SQLite}, func(s *harness.Stack) {
		books := testdb.New(s, dialect.Postgres)
		proxied, link := books.Proxied(s)
		s.Set("transfers.sales", map[string]any{"query": "SELECT :id AS id", "params": map[string]string{"id": "integer"},
			"database": proxied.Address, "schema": books.Schema, "table": books.Schema + ".sales"})
		s.Set("destinations.nightly", map[string]any{"transfer": "sales", "retry": map[string]string{"initial": "50ms"}})
		s.MustCommand("migrate")
		books.MustExec(s, "CREATE TABLE {schema}.sales (id int)")
		struck := strikeAt(link, "PGCOPY", faultproxy.Cut, faultproxy.Pass)
		s.DB.MustExec(s, `INSERT INTO {schema}.messages (destination, message_id, payload) VALUES ('nightly', 'n1', '{"id": 7}')`)
		s.Start()
		s.AwaitState(outbox.Delivered, "n1")
		if sum := testdb.Value[int](s, books, "SELECT sum(id) FROM {schema}.sales"); sum != 7 || !struck() {
			s.Fatalf("the target's ids add up to %d; the link was cut: %t", sum, struck())
		}
	})
}
