package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// sequence is one that a column's identity or default draws from.
type sequence struct {
	Table  int    `json:"-"`
	Column string `json:"-"`
	// Schema is empty for a sequence on the search path.
	Schema, Name, Type              string
	Start, Step, Least, Most, Cache int64
	Cycle, Owned, Identity          bool
	// Numbers says that its numbers are the column's values, as they are.
	Numbers            bool `json:"-"`
	Readable, Writable bool `json:"-"`
	// Next is 0 if unknown.
	Next int64 `db:"-"`
}

const sequencesQuery = `
SELECT place - 1, attname::text, CASE WHEN pg_table_is_visible(s.oid) THEN '' ELSE nspname::text END, relname::text,
	format_type(seqtypid, NULL), seqstart, seqincrement, seqmin, seqmax, seqcache, seqcycle,
	EXISTS (SELECT FROM pg_depend WHERE (classid, objid, refobjid, refobjsubid) = ('pg_class'::regclass, s.oid, attrelid, attnum)),
	attidentity <> '', attidentity <> '' OR pg_get_expr(adbin, adrelid) = format('nextval(%L::regclass)', s.oid::regclass),
	has_schema_privilege(n.oid, 'USAGE') AND has_sequence_privilege(seqrelid, 'SELECT'), has_sequence_privilege(seqrelid, 'UPDATE')
FROM unnest($1::text[]) WITH ORDINALITY t(name, place)
JOIN pg_attribute ON attrelid = to_regclass(name) AND attnum > 0 AND (atthasdef OR attidentity <> '')
LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum),
LATERAL (SELECT objid FROM pg_depend
		WHERE (classid, refclassid, refobjid, refobjsubid, deptype) = ('pg_class'::regclass, 'pg_class'::regclass, attrelid, attnum, 'i')
	UNION SELECT refobjid FROM pg_depend WHERE (classid, objid, refclassid) = ('pg_attrdef'::regclass, d.oid, 'pg_class'::regclass)) used (id)
JOIN pg_sequence ON seqrelid = id JOIN pg_class s ON s.oid = id JOIN pg_namespace n ON n.oid = relnamespace
ORDER BY place, attnum`

func (s sequence) quoted() string { return onPath(s.Schema, s.Name) }

// readPositions sets the Next of each sequence that may be read and is not used up.
func (c *conn) readPositions(ctx context.Context, sequences []sequence) error {
	var reads []string
	for i, s := range sequences {
		if s.Readable {
			reads = append(reads, fmt.Sprintf("SELECT %d, next::bigint FROM %s, coalesce(last_value + is_called::int::numeric * %d) next "+
				"WHERE next BETWEEN %d AND %d", i, s.quoted(), s.Step, s.Least, s.Most))
		}
	}
	for some := range slices.Chunk(reads, 200) { // the server plans a UNION by recursion
		positions, err := collect[struct{ Sequence, Next int64 }](ctx, c, strings.Join(some, " UNION ALL "))
		if err != nil {
			return err
		}
		for _, p := range positions {
			sequences[p.Sequence].Next = p.Next
		}
	}
	return nil
}

func (s sequence) options() string {
	return fmt.Sprintf("INCREMENT %d MINVALUE %d MAXVALUE %d START %d CACHE %d%s", s.Step, s.Least, s.Most, s.Start, s.Cache, when(s.Cycle, " CYCLE"))
}

func (s sequence) create(name string) string {
	return "CREATE SEQUENCE " + name + when(isInteger(s.Type), " AS "+s.Type) + " " + s.options()
}

func isInteger(sql string) bool { return sql == "smallint" || sql == "integer" || sql == "bigint" }

// goOnFrom is the statement that has a sequence give next, if it can.
func goOnFrom(sequence string, next int64) string {
	return fmt.Sprintf("SELECT setval(seqrelid, %d, false) FROM pg_sequence WHERE seqrelid = %s::regclass AND %[1]d BETWEEN seqmin AND seqmax",
		next, literal(sequence))
}

// goOnPast is the statement that moves a sequence on, by whole steps, past a column's values.
func goOnPast(sequence, table, column string) string {
	return fmt.Sprintf(`SELECT setval(seqrelid, (last_value + div(edge - last_value, seqincrement) * seqincrement)::bigint) FROM pg_sequence q, %[1]s,
	coalesce(CASE WHEN seqincrement > 0 THEN (SELECT max(t.%[4]s) FROM %[3]s t WHERE t.%[4]s <= q.seqmax)
		ELSE (SELECT min(t.%[4]s) FROM %[3]s t WHERE t.%[4]s >= q.seqmin) END::numeric) edge
	WHERE seqrelid = %[2]s::regclass AND NOT seqcycle AND (edge - last_value) * seqincrement >= 0`, sequence, literal(sequence), table, quote(column))
}

// planSequence makes a sequence that a default names, if the target lacks it.
func (p *planner) planSequence(t *table, s sequence) {
	p.needSchema(s.Schema)
	if s.Schema == "" && p.visibleSequences[s.Name] || !p.claim(cmp.Or(s.Schema, p.defaultSchema), s.Name) {
		return
	}
	name := p.inSchema(s.Schema, s.Name)
	p.sequences[s.quoted()] = name
	if p.make(step{table: t, sql: s.create(name)}, "SEQUENCE "+name); s.Next != 0 {
		p.steps = append(p.steps, step{table: t, sql: goOnFrom(name, s.Next)})
	}
}

// planNumbering gives a new column its identity or, where it had or can have
// none, a sequence as its default. Columns that shared a sequence still do.
func (p *planner) planNumbering(t *table, c connectors.Column, declared string, notNull bool) {
	alter := "ALTER TABLE " + t.loadedInto + " ALTER " + quote(c.Name)
	wish := t.name.Name + "_" + c.Name + "_seq"
	own, known := sequence{Identity: true, Owned: true}, false
	if from := detailOf(c).Sequences; len(from) == 1 {
		if own, known = from[0], true; t.load.Was == "" {
			wish = own.Name
		}
	}
	add := func(sql string) { t.numbering = append(t.numbering, step{table: t, sql: sql}) }
	isIdentity, name := own.Identity && notNull && isInteger(declared), p.sequences[own.quoted()]
	if name == "" || isIdentity {
		name = onPath(t.name.Schema, p.freeName(t, wish))
		options, create := fmt.Sprint("INCREMENT ", cmp.Or(c.Identity.Step, 1)), "CREATE SEQUENCE "+name
		if known {
			options, create, p.sequences[own.quoted()] = own.options(), own.create(name), name
		}
		if isIdentity {
			generated := map[bool]string{true: "ALWAYS", false: "BY DEFAULT"}[c.Identity.Always]
			add(fmt.Sprintf("%s ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)", alter, generated, name, options))
		} else {
			add(create + when(own.Owned, " OWNED BY "+t.loadedInto+"."+quote(c.Name)))
		}
		if c.Identity.Next != 0 {
			add(goOnFrom(name, c.Identity.Next))
		}
	}
	if !isIdentity {
		add(alter + " SET DEFAULT nextval(" + literal(name) + ")")
	}
	t.goOn = append(t.goOn, goOnPast(name, t.loadedInto, c.Name))
}

// planGoingOn has the sequences of existing tables go on from past the loaded values.
func (t *target) planGoingOn(ctx context.Context) error {
	sequences, err := collect[sequence](ctx, t.control, sequencesQuery, t.quotedNames())
	for _, s := range sequences {
		table := t.tables[s.Table]
		at := slices.IndexFunc(table.columns, func(c column) bool { return c.Name == s.Column })
		if !s.Numbers || !table.loads(s.Column) || !table.columns[at].isNumber() {
			continue
		} else if s.Readable && s.Writable {
			table.goOn = append(table.goOn, goOnPast(s.quoted(), table.published(), s.Column))
			// The source may have given numbers to rows that are gone.
			if from := table.load.Columns[slices.Index(table.load.ColumnNames(strings.Clone), s.Column)].Identity; from != nil &&
				from.Next > 1 && from.Step >= 0 && s.Step > 0 && table.load.MustHoldOnlyItsRows() {
				table.goOn = append(table.goOn, goOnPast(s.quoted(), fmt.Sprintf("(SELECT %d AS given)", from.Next-1), "given"))
			}
		} else {
			table.load.Note("the sequence %s was not moved past the loaded values, for want of SELECT and UPDATE on it", s.Name)
		}
	}
	return err
}
