//go:build unix

package verify

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/internal/dialect"
	"github.com/relay/relay/internal/testkit/harness"
	"github.com/relay/relay/internal/testkit/testdb"
	"github.com/relay/relay/internal/verify"
	"github.com/relay/relay/internal/verify/check"
)

var slowLink = flag.Bool("verify.slow", false, "time `relay verify` over a link with a round trip of 100 ms")

// wantAllChecked fails the test for a check that was left out for anything but what the engine is known to lack.
// A target's checks of transfers may also be left out for what their source lacks.
func wantAllChecked(t *testing.T, db *testdb.DB, subject *verify.Subject, sourceLacks ...string) {
	t.Helper()
	var excuses []string
	switch {
	case db.Engine == dialect.SQLite:
		excuses = []string{": SQLite has ", ": this engine has one writer at a time"}
	case db.IsBabelfish(t):
		excuses = []string{": Babelfish ", "a scan waits for no locked row"}
	case db.Engine == dialect.Postgres:
		excuses = []string{"behind a pooler"}
	case db.Engine == dialect.SQLServer:
		excuses = []string{"allows no snapshot transaction"}
	}
	left := having(check.NotChecked, subject)
	for _, c := range left {
		if !slices.ContainsFunc(append(excuses, sourceLacks...), func(excuse string) bool { return strings.Contains(c, excuse) }) {
			t.Errorf("the %s on %s did not check that %s", subject.Role, db.Engine, c)
		}
	}
	if cannot := db.Engine == dialect.SQLite || db.IsBabelfish(t); cannot && len(left) == 0 {
		t.Errorf("the %s on %s passed what it cannot check", subject.Role, db.Engine)
	}
	if len(subject.Settings) == 0 || subject.Settings[0].Name != "version" {
		t.Errorf("the %s's settings do not begin with its version: %v", subject.Role, subject.Settings)
	}
	wantRemoved(t, db, subject)
}

func TestEverySourcePassesWithEveryTarget(t *testing.T) {
	undisturbed(t, testdb.Sources, func(t *testing.T, db *testdb.DB) {
		dbs := []*testdb.DB{db}
		var targets []string
		for _, to := range testdb.Targets {
			if testdb.WhyAbsent(to) == "" {
				dbs = append(dbs, database(t, to))
				targets = append(targets, dbs[len(dbs)-1].Address)
			}
		}
		report := verified(t, settings(dbs[0].Address, targets...), 0)
		if len(report.Databases) != len(dbs) {
			t.Fatalf("%d databases were checked, want %d", len(report.Databases), len(dbs))
		}
		var sourceLacks []string
		if db.IsBabelfish(t) {
			sourceLacks = []string{"Babelfish does not list its open transactions"}
		}
		for i, subject := range report.Databases {
			wantAllChecked(t, dbs[i], subject, sourceLacks...)
			if i > 0 && !mentions(having(check.Passed, subject), "a transfer that is cut") {
				t.Errorf("no transfer to %s was checked", dbs[i].Engine)
			}
		}
	})
}

// The application holds SQLite's one write lock throughout, and the other destinations must hear nothing.
func TestNothingOfTheUsersIsTouched(t *testing.T) {
	t.Parallel()
	db := database(t, dialect.SQLite)
	db.MustExec(t, "CREATE TABLE invoices (id int); INSERT INTO invoices VALUES (1)")
	path := strings.TrimPrefix(db.Address, "sqlite:")
	before, err := os.ReadFile(path)
	check.Must(t, err)
	writer, err := db.BeginTx(t.Context(), nil)
	check.Must(t, err)
	provider := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the provider was called") }))
	defer provider.Close()

	report := verified(t, settings(db.Address, db.Address)+fmt.Sprintf(`  pay: {http: {url: %q, headers: {Authorization: "${UNSET_TOKEN}"}}, dedup_window: 1h}
transfers:
  nightly: {database: %q, query: SELECT 2 AS id, table: invoices}
`, provider.URL, db.Address), 0)
	check.Must(t, writer.Rollback())
	if after, _ := os.ReadFile(path); string(after) != string(before) {
		t.Error("the user's file changed")
	}
	if len(report.Databases) != 2 || !slices.Equal(report.Databases[1].Names, []string{"ledger0", "nightly"}) {
		t.Errorf("one address should be checked once as a target, for both of its users: %+v", report.Databases)
	}
}

func TestLinksAreCutUnderVerifiedTLSAndTheReportHoldsNoSecret(t *testing.T) {
	t.Parallel()
	const password = "n0t-for-the-report"
	address := behindTLS(t, testdb.OwnCluster(t).Address())
	address.User = url.UserPassword(address.User.Username(), password)
	r := start(t, harness.Binary(), settings(address.String(), address.String()))
	text := r.wait(0)
	for _, want := range []string{"relay ", "version: PostgreSQL 1", "synchronous_commit: on", "passed       a lost commit reply", "not checked: 0"} {
		if !strings.Contains(text, want) {
			t.Errorf("the report lacks %q:\n%s", want, text)
		}
	}
	if strings.Contains(text+r.log.String(), password) {
		t.Error("the password was printed")
	}
}

func TestADatabaseThatLacksCharactersIsNotBlamed(t *testing.T) {
	t.Parallel()
	cluster := testdb.At(t, testdb.OwnCluster(t).Address())
	cluster.MustExec(t, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
	cluster.MustExec(t, "ALTER DATABASE latin SET TimeZone = 'Asia/Kolkata'; ALTER DATABASE latin SET default_transaction_isolation = 'serializable'")
	address := strings.Replace(cluster.Address, "/postgres?", "/latin?", 1)
	if left := having(check.NotChecked, verified(t, settings(address, address), 0).Databases...); !mentions(left, "LATIN1") {
		t.Errorf("what was not checked does not name the character set: %q", left)
	}
}

func TestASlowLinkTakesUnderTwoMinutes(t *testing.T) {
	if !*slowLink {
		t.Skip("it takes a minute or two for each engine; add -verify.slow")
	}
	testdb.Each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		far, proxy := db.Proxied(t)
		proxy.SetRoundTrip(100 * time.Millisecond)
		report := verified(t, settings(far.Address, far.Address), 0)
		for _, subject := range report.Databases {
			wantAllChecked(t, db, subject)
			for _, result := range subject.Checks {
				t.Logf("%6d ms: %s", result.Milliseconds, result.Name)
			}
		}
		if t.Logf("%.0f s in all", report.Seconds); report.Seconds > 120 {
			t.Error("that is too long")
		}
	})
}
