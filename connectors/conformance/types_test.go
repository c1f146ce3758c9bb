package conformance

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/typemap"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/internal/testdb"
)

// createAllTypes makes a table with a column of each type.
func (c client) createAllTypes() sample {
	s := sample{name: "all_of_" + c.name, key: "id"}
	for i, b := range c.builtins() {
		s.columns, s.rows = append(s.columns, sampleColumn{name: fmt.Sprint("c", i), builtin: b}), max(s.rows, len(b.values)+1)
	}
	c.create(s)
	return s
}

func copyOf(source, target string, samples ...sample) engine.Job {
	job := testcopy.Job(source, target)
	for _, s := range samples {
		job.Tables = append(job.Tables, s.name)
	}
	job.Parallel = 2
	return job
}

func TestEveryBuiltInTypeReachesEveryDatabase(t *testing.T) {
	rig, targets := testcopy.New(t), clients(t)
	for _, from := range clients(t) {
		s := from.createAllTypes()
		for _, to := range targets {
			job := copyOf(from.url, to.url, s)
			for _, job.Mode = range []connectors.Mode{connectors.Create, connectors.Replace} {
				if report := rig.Copy(t.Context(), job, nil); !report.OK {
					t.Errorf("%s from %s to %s: %s", job.Mode, from.name, to.name, report.Error)
					break
				}
				for _, difference := range differences(s, from, to) {
					t.Errorf("%s from %s to %s, %s", job.Mode, from.name, to.name, difference)
				}
			}
		}
	}
}

func TestAHardValueIsRefusedJustWhereItCannotBeHeld(t *testing.T) {
	rig, targets := testcopy.New(t), clients(t)
	for _, from := range clients(t) {
		taken := map[string][]sample{}
		for i, b := range from.builtins() {
			for j, value := range slices.Sorted(maps.Keys(b.hard)) {
				b.values = []string{value}
				s := sample{name: fmt.Sprint(from.name, i, "_", j), rows: 1, columns: []sampleColumn{{name: "awkward", builtin: b}}}
				from.create(s)
				for _, to := range targets {
					if !strings.Contains(b.hard[value], to.initial) {
						taken[to.name] = append(taken[to.name], s)
					} else if report := rig.Copy(t.Context(), copyOf(from.url, to.url, s), nil); !strings.Contains(report.Error, "awkward") {
						t.Errorf("%s %s from %s to %s is not refused by name: %q", b.declared, value, from.name, to.name, report.Error)
					}
				}
			}
		}
		for _, to := range targets {
			if len(taken[to.name]) > 0 {
				rig.Must(copyOf(from.url, to.url, taken[to.name]...))
			}
			for _, s := range taken[to.name] {
				for _, difference := range differences(s, from, to) {
					t.Errorf("from %s to %s, %s", from.name, to.name, difference)
				}
			}
		}
	}
}

func TestNoTypeOfPostgresIsForgotten(t *testing.T) {
	var listed []string
	for _, b := range postgresTypes {
		listed = append(listed, "'"+b.declared+"'::regtype")
	}
	// The server takes no values of its own statistics and summaries. regdatabase is new in version 18.
	forgotten := testdb.Postgres(t).Query("SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') " +
		"AND typname !~ '^(_|pg_(brin|node|ndistinct|dependencies|mcv)|gtsvector|regdatabase)' AND oid NOT IN (" + strings.Join(listed, ", ") + ")")
	if len(forgotten) > 0 {
		t.Errorf("no test sends %v", forgotten)
	}
}

// documented returns what docs/types.md says that each type under a heading is read as.
func documented(t *testing.T, heading string) map[string]string {
	page, err := os.ReadFile("../../docs/types.md")
	if err != nil {
		t.Fatal(err)
	}
	_, part, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	part, _, _ = strings.Cut(part, "\n## ")
	readAs, code := map[string]string{}, regexp.MustCompile("`([^`]+)`")
	for _, row := range regexp.MustCompile(`(?m)^\|(.+)\|(.+)\|$`).FindAllStringSubmatch(part, -1) {
		// A row has one type on the right for all on the left, or one for each.
		right := code.FindAllStringSubmatch(row[2], -1)
		for i, declared := range code.FindAllStringSubmatch(row[1], -1) {
			readAs[declared[1]] = right[i%len(right)][1]
		}
	}
	return readAs
}

func TestColumnsAreReadAsDocumented(t *testing.T) {
	headings := map[string]string{"postgres": "From PostgreSQL", "mariadb": "From MySQL and MariaDB", "sqlite": "From SQLite"}
	rig := testcopy.New(t)
	for _, from := range clients(t) {
		readAs, s, back := documented(t, headings[from.name]), from.createAllTypes(), rig.Add("back")
		if len(readAs) != len(builtins[from.name]) {
			t.Errorf("docs/types.md has %d types of %s, and the tests have %d", len(readAs), from.name, len(builtins[from.name]))
		}
		rig.Must(copyOf(from.url, "mem://back", s))
		columns := back.Table(s.name).Columns[1:]
		for i, c := range s.columns {
			if got := columns[i].Type.String(); got != readAs[c.declared] {
				t.Errorf("%s of %s is read as %s, and docs/types.md says %q", c.declared, from.name, got, readAs[c.declared])
			}
		}
	}
}

// A target's catalog has its own spelling of a type, so each new table is compared with one made by hand.
func TestNewColumnsFollowTheMapping(t *testing.T) {
	dialects := map[string]typemap.Dialect{"p": typemap.Postgres, "m": typemap.MariaDB, "y": typemap.MySQL, "s": typemap.SQLite}
	listings := map[string]string{
		"postgres": "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '%s'::regclass AND attnum > 1 ORDER BY attnum",
		"mariadb":  "SELECT column_name, column_type FROM information_schema.columns WHERE table_schema = database() AND table_name = '%s' AND ordinal_position > 1 ORDER BY ordinal_position",
		"sqlite":   "SELECT name, type FROM pragma_table_info('%s') WHERE cid > 0",
	}
	rig, targets := testcopy.New(t), clients(t)
	for _, from := range clients(t) {
		s, back := from.createAllTypes(), rig.Add("back")
		rig.Must(copyOf(from.url, "mem://back", s))
		for _, to := range targets {
			if to.name == from.name {
				continue
			}
			byHand := sample{name: "by_hand_" + from.name}
			for _, c := range back.Table(s.name).Columns[1:] {
				byHand.columns = append(byHand.columns, sampleColumn{name: c.Name, builtin: builtin{declared: typemap.Declare(dialects[to.initial], c)}})
			}
			to.create(byHand)
			rig.Must(copyOf(from.url, to.url, s))
			testcopy.Equal(t, to.db.Query(fmt.Sprintf(listings[to.name], s.name)), to.db.Query(fmt.Sprintf(listings[to.name], byHand.name)))
		}
	}
}
