package sqlservertest

import (
	"database/sql"
	"regexp"
	"strings"
	"testing"

	"github.com/relay/relay/internal/dialect"
	"github.com/relay/relay/internal/testdb"
	sqlfiles "github.com/relay/relay/sql"
)

// planPart matches the start of an operator, or the table that the latest one reads.
var planPart = regexp.MustCompile(`<RelOp [^>]*PhysicalOp="([^"]+)"|<Object [^>]*Table="\[(?:messages|operations)\]"`)

// A plan covers every branch of a procedure, so this also shows that each hint can be obeyed.
func TestHotStatementsOnlySeek(t *testing.T) {
	db := install(t, newDatabase(t, caseInsensitive, readCommittedSnapshot))
	db.MustExec(t, `INSERT INTO {schema}.messages (destination, ordering_key, payload)
		SELECT N'd', N'k', N'' FROM STRING_SPLIT(REPLICATE(CONVERT(varchar(max), ','), 20000), ',')`)
	queries := sqlfiles.Load(dialect.SQLServer, db.Schema)
	const changes = "N'd', N'r', N'[]', N'[]', N'[]', N'[]', N'[]', 1, N'[]', 0, 0, 0, N''"
	for _, batch := range []string{
		"EXEC {schema}.read_ready N'd', N'[]', 100, 100000, 0, 1000000, 5, 9",
		"EXEC {schema}.apply_changes " + changes,
		"EXEC {schema}.owner_write " + changes + ", 1, 1, -1, 1000, N'', N'', N'', 100",
		"EXEC {schema}.wake_due N'd', 100",
		"EXEC {schema}.swap_for_copies N'[]'",
		"EXEC {schema}.purge_messages N'd', N'[]', '2020-01-13T00:00:00'",
		"EXEC {schema}.enqueue @destination = N'd', @payload = N'', @message_id = N'a'",
		"EXEC {schema}.begin_operation @operation_id = N'a', @resource = N'a'",
		"EXEC {schema}.complete_operation @operation_id = N'a'",
		`DECLARE @p1 nvarchar(10) = N'["d"]'; ` + queries.Get("poll"),
		"DECLARE @p1 nvarchar(10) = N'd'; " + queries.Get("far_head"),
		"DECLARE @p1 nvarchar(10) = N'a b'; " + queries.Get("kept_message_ids"),
	} {
		var operator string
		seeks := 0
		for _, part := range planPart.FindAllStringSubmatch(planOf(t, db, db.SQL(batch)), -1) {
			switch {
			case part[1] != "":
				operator = part[1]
			case strings.HasSuffix(operator, "Scan"):
				t.Errorf("%s: %s of %s", batch, operator, part[0])
			case strings.HasSuffix(operator, "Seek"):
				seeks++
			}
		}
		if seeks == 0 {
			t.Errorf("%s: its plan has no seek", batch)
		}
	}
}

func planOf(t *testing.T, db *testdb.DB, batch string) string {
	t.Helper()
	var plans strings.Builder
	must(t, db.Pinned(t.Context(), func(conn *sql.Conn) error {
		_, err := conn.ExecContext(t.Context(), "SET SHOWPLAN_XML ON")
		must(t, err)
		rows, err := conn.QueryContext(t.Context(), batch)
		must(t, err)
		defer rows.Close()
		for more := true; more; more = rows.NextResultSet() {
			for rows.Next() {
				var plan string
				must(t, rows.Scan(&plan))
				plans.WriteString(plan)
			}
		}
		must(t, rows.Err())
		_, err = conn.ExecContext(t.Context(), "SET SHOWPLAN_XML OFF")
		return err
	}))
	return plans.String()
}
