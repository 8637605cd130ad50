package sqlstore_test

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/sqlstore"
	"github.com/dolgo-agent/dolgo/sqlstore/sqlite"
)

func TestUnfinishedSessionsAreFoundWithoutReadingOthers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	is(t, must(sqlite.Open(t.Context(), path)).Close(), nil)
	db := must(sql.Open("sqlite", path))
	defer db.Close()
	for owner, wants := range map[string][]string{
		"ann": {"sessions_running (owner=?)", "inbox_by_owner (owner=?)", "PRIMARY KEY (id=?)"},
		"":    {"sessions_running", "PRIMARY KEY (id=?)"},
	} {
		query, args := sqlstore.ListQuery(dolgo.Query{Owner: owner, Unfinished: true})
		rows := must(db.Query("EXPLAIN QUERY PLAN "+query, args...))
		var plan strings.Builder
		for rows.Next() {
			var step string
			is(t, rows.Scan(new(int), new(int), new(int), &step), nil)
			plan.WriteString(step + "\n")
		}
		is(t, rows.Err(), nil)
		for _, want := range wants {
			if !strings.Contains(plan.String(), want) {
				t.Errorf("the plan for %q lacks %s:\n%s", owner, want, &plan)
			}
		}
	}
}
