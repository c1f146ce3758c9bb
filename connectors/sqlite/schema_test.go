package sqlite

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

func asJSON(t *testing.T, v any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	must(t, encoder.Encode(v))
	return strings.NewReplacer(`"system":"sqlite",`, "", `\"`, "", `"`, "", "\n", "").Replace(text.String())
}

func TestDescribesSchema(t *testing.T) {
	path := newFile(t, `
		CREATE TABLE Parent (A, B, PRIMARY KEY (B, A)); CREATE TABLE loose (v);
		CREATE TABLE t ( -- CHECK (no)
			id INTEGER PRIMARY KEY AUTOINCREMENT, "check" TEXT DEFAULT word CHECK (t."check" <> ') CHECK (' /* ) */),
			x DEFAULT (1 + -- one
				2) UNIQUE ON CONFLICT IGNORE, y DEFAULT NULL CONSTRAINT up REFERENCES T ON UPDATE SET NULL NOT DEFERRABLE INITIALLY DEFERRED,
			z AS (x) REFERENCES loose (v),
			CONSTRAINT [a pair] FOREIGN KEY (X, Y) REFERENCES parent ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED
			CONSTRAINT positive CHECK (x > 0));
		CREATE UNIQUE INDEX "i (" ON t (coalesce(x, y) DESC, y COLLATE NOCASE ASC) WHERE (y > 0) -- done
		;
		INSERT INTO t (id, y) VALUES (1, 1), (40, NULL); DELETE FROM t WHERE id = 40;
		CREATE VIEW shown AS SELECT 1; CREATE TRIGGER watch INSERT ON t BEGIN SELECT 1; END`)
	_, snapshot := snapshotOf(t, path, requestFor(false, "t", "Parent", "loose"))
	table := snapshot.Tables[0]
	c := table.Columns
	equal(t, asJSON(t, []any{c[0].Identity, c[1].Default, c[2].Default, c[3].Default}), "[{next:41},{sql:'word'},{sql:1 + 2},null]")
	equal(t, asJSON(t, table.Checks), "[{expr:{sql:check <> ') CHECK ('}},{name:positive,expr:{sql:x > 0}}]")
	equal(t, asJSON(t, table.Indexes), "[{unique:true,constraint:true,keys:[{column:x}]},{name:i (,unique:true,"+
		"keys:[{expr:{sql:coalesce(x, y)},descending:true},{column:y}],where:{sql:(y > 0)},native:{type:,detail:{collations:{1:NOCASE}}}}]")
	equal(t, asJSON(t, table.ForeignKeys), "[{name:up,columns:[y],parent:{name:t},parent_columns:[id],on_update:SET NULL},"+
		"{name:a pair,columns:[x,y],parent:{name:Parent},parent_columns:[B,A],on_delete:CASCADE,deferrable:true,deferred:true,not_valid:true}]")
	equal(t, strings.Join(snapshot.Notes, "\n"), `foreign keys that refer to no unique key are not carried over: t to loose
generated columns arrive as plain ones, with their values: t.z
only SQLite keeps the collations of: index i (
rows without a parent already break the foreign keys of: t to Parent
the ON CONFLICT clauses of these tables are not carried over: t
triggers are not carried over: watch
views are not carried over: shown`)
}

func TestIdentityOfAnotherSystem(t *testing.T) {
	for _, c := range []struct {
		kind codec.Type
		next int64
		want string
	}{{int64Type, 50, "50"}, {int64Type, 2, "8"}, {int64Type, 0, "8"}, {typeNamed(t, "uint64"), 50, "50"}} {
		path, table := newPath(t), oneColumn(t, c.kind, "7", "3")
		table.PrimaryKey, table.Columns[0].Identity = []int{0}, &connectors.Identity{Next: c.next}
		must(t, load(t, path, connectors.Create, table))
		equal(t, query(t, path, "INSERT INTO t DEFAULT VALUES RETURNING v"), c.want)
	}
}

func TestLeavesOutWhatSQLiteLacks(t *testing.T) {
	sql := func(text string) *connectors.Expr { return &connectors.Expr{System: system, SQL: text} }
	path, table := newFile(t, "CREATE TABLE taken (v)"), oneColumn(t, textType, "abc", "abd")
	table.Comment = "a comment"
	table.Columns[0].Default, table.Columns[0].Identity = sql("unknown()"), &connectors.Identity{}
	table.Columns[0].Native = connectors.Native{System: system, Type: "TEXT", Detail: `{"collation": "LOCAL\"); --"}`}
	table.Checks = []connectors.Check{{Expr: *sql("unknown(v)")}, {Expr: *sql("v = ''"), NotValid: true}, {Expr: *sql("v <> ''")}}
	table.Indexes = []connectors.Index{
		{Name: "by_chance", Keys: []connectors.IndexKey{{Expr: sql("random()")}}},
		{Name: "TAKEN", Unique: true, Keys: []connectors.IndexKey{{Column: "v", Prefix: 3}}},
		{Name: "sqlite_mine", Keys: []connectors.IndexKey{{Column: "v", Prefix: 1}}},
	}
	table.ForeignKeys = []connectors.ForeignKey{{Columns: []string{"v"}, Parent: table.Name, ParentColumns: []string{"v"}}}
	staged, err := stage(t, path, connectors.Create, table)
	must(t, err)
	must(t, staged.Publish(t.Context()))
	equal(t, query(t, path, "SELECT sql FROM sqlite_schema WHERE tbl_name = 't'"), `CREATE TABLE "t" (
  "v" TEXT,
  CHECK (v <> '')
)
CREATE UNIQUE INDEX "TAKEN_2" ON "t" (substr("v", 1, 3))
CREATE INDEX "t_v_idx" ON "t" ("v")`)
	notes := strings.Join(append(staged.(*target).notes(), staged.(*target).tables[0].load.Notes()...), "\n")
	for _, word := range []string{"no comments", "default of v", "does not number", "collation LOCAL", "check unknown(v)", "check v = ''", "by_chance", "foreign key (v)"} {
		if !strings.Contains(notes, word) {
			t.Errorf("no note says %q in\n%s", word, notes)
		}
	}
}

func TestUTF16Source(t *testing.T) {
	for encoding, half := range map[string]string{"UTF-16le": "3dd86100", "UTF-16be": "d83d0061"} {
		path := newFile(t, "PRAGMA encoding = '"+encoding+"'; CREATE TABLE t (v); "+
			"INSERT INTO t VALUES ('é🦦'), (''), (x'00ff'), (x''), (1.5), (NULL), (CAST(x'"+half+"' AS TEXT))")
		equal(t, read(t, path, "t").String(), "é🦦\n\n~\\x00ff\n~\\x\n~1.5\nNULL\n\xed\xa0\xbda")
	}
}

// FuzzPhrase checks that no text breaks the parsers, and that the user's SQL stays within its parentheses.
func FuzzPhrase(f *testing.F) {
	for _, sql := range []string{"1; -- done", "1) OR (1", `"a" = ')' /*`, "t (a CHECK, CONSTRAINT REFERENCES DEFERRABLE) WHERE", "- -1", "(,)", "1/**/-/**/-1"} {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		d := &definition{}
		d.parseClauses(sql)
		d.parseIndex(sql)
		parseDefault(sql)
		if clean, err := userSQL("--where", sql); err == nil {
			if p, err := parsePhrase("(" + clean + ")"); err != nil || len(p) != 1 {
				t.Errorf("%q became %q, with error %v", sql, clean, err)
			}
		}
	})
}
