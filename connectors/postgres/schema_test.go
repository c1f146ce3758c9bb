package postgres_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testdb"
)

const richSchema = `
	CREATE SCHEMA lib; CREATE TYPE lib.tide AS ENUM ('ebb', 'it''s'); CREATE DOMAIN yr AS int CONSTRAINT late CHECK (VALUE > 1900);
	CREATE TYPE pair AS (a yr, b lib.tide[]); CREATE TYPE span AS RANGE (subtype = float8); CREATE EXTENSION citext;
	CREATE EXTENSION btree_gist; CREATE EXTENSION pgcrypto; CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
	CREATE SEQUENCE shared START 50 INCREMENT 10; CREATE SEQUENCE lib.tickets;
	CREATE TABLE a (id int GENERATED ALWAYS AS IDENTITY (START 5 CACHE 3) CONSTRAINT "own key" PRIMARY KEY, n bigint DEFAULT nextval('shared'),
		y yr DEFAULT 2000, p pair, s span, mail citext UNIQUE DEFERRABLE, word text COLLATE "C" DEFAULT 'x' CHECK (word ~ '^[a-z]'),
		ticket text DEFAULT 'T' || nextval('lib.tickets'), b int, EXCLUDE USING gist (b WITH =, s WITH &&));
	CREATE TABLE b (id smallserial PRIMARY KEY, n int DEFAULT nextval('shared'), a int REFERENCES a MATCH FULL ON DELETE SET NULL DEFERRABLE, doc jsonb,
		token bytea DEFAULT gen_random_bytes(4), code text COLLATE blind DEFAULT 'C' || currval('b_id_seq'));
	CREATE INDEX "by USING word" ON a (lower(word) DESC, y) WHERE y > 1950; CREATE INDEX covering ON a (word text_pattern_ops) INCLUDE (n);
	CREATE INDEX docs ON b USING gin (doc); CREATE UNIQUE INDEX one_n ON b (n);
	COMMENT ON TABLE a IS 'it''s a \ table'; COMMENT ON COLUMN b.doc IS 'why';
	INSERT INTO a (p, s, mail, b) VALUES ('(1999,{ebb})', '[1,2)', 'A@b', 77); INSERT INTO b (a) VALUES (5), (5);
	ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b NOT VALID, ADD CONSTRAINT small CHECK (b < 10) NOT VALID;`

const catalog = `
	SELECT attrelid::regclass::text, attname, format_type(atttypid, atttypmod), attnotnull, attidentity, attcollation::regcollation, pg_get_expr(adbin, adrelid),
		col_description(attrelid, attnum), obj_description(attrelid, 'pg_class')
	FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid IN ('a'::regclass, 'b'::regclass) AND attnum > 0 ORDER BY 1, 2;
	SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace AND contype <> 'n' ORDER BY 1;
	SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1;
	SELECT schemaname, sequencename, data_type, start_value, increment_by, cache_size, max_value FROM pg_sequences ORDER BY 2;
	SELECT pg_get_serial_sequence('b', 'id'), pg_get_serial_sequence('b', 'n'); SELECT * FROM a; SELECT * FROM b ORDER BY id`

func (p *pair) noted(report engine.Report, words ...string) {
	p.t.Helper()
	notes := strings.Join(slices.Concat(report.Notes, report.Targets[0].Notes), "\n")
	for _, word := range words {
		if !strings.Contains(notes, word) {
			p.t.Errorf("no note has %q:\n%s", word, notes)
		}
	}
}

func TestASchemaStaysItself(t *testing.T) {
	p := newPair(t, richSchema, "")
	if notes := p.copy(connectors.Create).Targets[0].Notes; notes != nil {
		t.Errorf("notes: %q", notes)
	}
	p.same(catalog)
	p.same("INSERT INTO a DEFAULT VALUES RETURNING id, n, ticket; INSERT INTO b DEFAULT VALUES RETURNING id, n")
}

func TestAFailedCopyLeavesNoTypeOrSequence(t *testing.T) {
	p := newPair(t, richSchema, "")
	p.job.Where = "id <> 5"
	p.Refused(p.job, engine.ExitFailed, "table b", "(a)=(5)", `"a"`, "--skip foreign-keys")
	p.shows(objects+"; SELECT typname FROM pg_type WHERE oid >= 16384; SELECT nspname FROM pg_namespace WHERE nspname = 'lib'", "")
}

func TestANodeRunsNoSQLOfASchema(t *testing.T) {
	p := newPair(t, richSchema, "")
	p.job.Targets = []string{p.Node("it="+p.to.URL) + "it"}
	p.Refused(p.job, engine.ExitFailed, "CREATE EXTENSION")
	p.to.Exec("CREATE EXTENSION citext")
	p.noted(p.copy(connectors.Create), "a_word_check was left out", "column ticket was left out", "a_b_s_excl was left out", "covering has only its keys")
	p.shows("SELECT indexname FROM pg_indexes WHERE tablename = 'b' ORDER BY 1", "b_pkey docs one_n")
	if p.to.Try("INSERT INTO a (y) VALUES (5)") == nil {
		t.Error("the domain lost its check")
	}
}

func TestWhatIsNotCarriedOverIsListed(t *testing.T) {
	p := newPair(t, `CREATE FUNCTION one() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1'; CREATE EXTENSION "uuid-ossp"; CREATE SEQUENCE loose;
		CREATE TABLE t (id uuid DEFAULT uuid_generate_v4(), v int DEFAULT one() CHECK (v >= one()), w int GENERATED ALWAYS AS (v + 1) STORED);
		CREATE INDEX odd ON t ((v + one())); CREATE VIEW shown AS SELECT 1 AS v; GRANT SELECT ON t TO public;
		CREATE TRIGGER guard BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()`, "")
	p.noted(p.copy(connectors.Create), "default of column v was left out", "t_v_check\" was left out", "index odd was left out",
		"functions are not carried over: one\n", ": shown", ": t.guard", ": t.w", ": loose", "grants")
	p.shows("INSERT INTO t DEFAULT VALUES RETURNING id IS NOT NULL", "t")
}

func TestATypeOfTheSameNameMayNotRound(t *testing.T) {
	p := newPair(t, "CREATE TYPE price AS (n numeric(5,3)); CREATE TABLE t AS SELECT '(1.234)'::price AS v", "CREATE TYPE price AS (n numeric(5,1))")
	p.Refused(p.job, engine.ExitFailed, "column v", "not the same")
}

func TestSequencesOfExistingTablesOnlyGoOn(t *testing.T) {
	p := newPair(t, "CREATE TABLE t AS SELECT 41 AS a, 41 AS b, -41 AS c, 41 AS d",
		`CREATE TABLE t (a serial, b int GENERATED ALWAYS AS IDENTITY (INCREMENT 10 START 5), c int GENERATED ALWAYS AS IDENTITY (INCREMENT -1), d serial);
		SELECT setval('t_d_seq', 100)`)
	p.copy(connectors.Append)
	p.shows("INSERT INTO t DEFAULT VALUES RETURNING *", "42|45|-42|101")

	const swapped = "CREATE SEQUENCE s; CREATE TABLE t (id int DEFAULT nextval('s'));"
	for position, next := range map[string]string{"1": "8", "500": "501"} {
		p = newPair(t, swapped+"INSERT INTO t VALUES (7); SELECT setval('s', "+position+")", swapped)
		p.copy(connectors.Create)
		p.shows("INSERT INTO t DEFAULT VALUES RETURNING *", next)
	}
}

func TestAFailedCopyDropsOnlyWhatItMade(t *testing.T) {
	p := newPair(t, "CREATE SEQUENCE s; CREATE TABLE t (code text DEFAULT 'C' || nextval('s')); INSERT INTO t VALUES (NULL)",
		"CREATE SEQUENCE s; CREATE SCHEMA AUTHORIZATION current_user")
	p.job.PrimaryKey = []string{"code"}
	p.Refused(p.job, engine.ExitFailed, "NULL")
	p.shows("SELECT schemaname FROM pg_sequences", "public")
}

func TestARenamedColumnKeepsItsUniqueKey(t *testing.T) {
	p := newPair(t, `CREATE TABLE t ("eMail" text, n int, UNIQUE ("eMail") INCLUDE (n))`, "")
	p.job.Names = "snake"
	p.noted(p.copy(connectors.Create), "only its keys")
	p.shows("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 't'::regclass", "UNIQUE (e_mail)")
}

func TestIndexesOfALargeTableAreAllBuilt(t *testing.T) {
	p := newPair(t, bigTable+"CREATE INDEX x ON a (id); CREATE UNIQUE INDEX y ON a (id DESC); CREATE INDEX z ON a ((id % 7))", "")
	p.job.Loaders = 3
	p.copy(connectors.Create)
	p.same("SELECT indexdef FROM pg_indexes WHERE tablename = 'a' ORDER BY 1")
}

func TestMissingGrantsAreNamedBeforeAnyWork(t *testing.T) {
	p := newPair(t, newRows+"CREATE TABLE u ()", "")
	p.to.Admin().Exec(oldRows + "GRANT INSERT ON t TO public")
	p.job.Tables, p.job.Mode = []string{"t"}, connectors.Replace
	for _, p.job.DryRun = range []bool{true, false} {
		p.Refused(p.job, engine.ExitFailed, `DELETE ON TABLE "public"."t"; SELECT ON TABLE`)
	}
}

func TestDatabasesInOtherEncodings(t *testing.T) {
	in := func(encoding string) (*testdb.DB, string) {
		db := testdb.Postgres(t)
		name := db.Query("SELECT current_database()")[0][0]
		db.Admin().Exec("CREATE DATABASE " + name + "_2 TEMPLATE template0 ENCODING " + encoding + " OWNER " + name)
		other := *db
		other.URL += "_2"
		return &other, other.URL
	}
	for _, encoding := range []string{"LATIN1", "SQL_ASCII"} {
		p := newPair(t, "", "")
		p.from, p.job.Source = in(encoding)
		p.from.Exec(`CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, E'caf\351')`)
		want := "café"
		if encoding == "SQL_ASCII" {
			p.Refused(p.job, engine.ExitFailed, "column v", "id = 1", "invalid-utf8=replace")
			p.job.Fix, want = []string{"invalid-utf8=replace"}, "caf\ufffd"
		}
		p.copy(connectors.Create)
		p.shows("SELECT v FROM t", want)
	}
	p := newPair(t, "CREATE TABLE t AS SELECT '🦦' AS v", "")
	_, p.job.Targets[0] = in("LATIN1")
	p.Refused(p.job, engine.ExitFailed, "table t", "LATIN1", "UTF8")
}
