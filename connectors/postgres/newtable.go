package postgres

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/sqlexpr"
	"github.com/penstock/penstock/connectors/typemap"
)

// planner writes the statements that make new tables.
type planner struct {
	*target
	// steps come before the load.
	steps []step
	// What the database has, or will have by then.
	schemas, types, collations, extensions, visibleSequences map[string]bool
	relations                                                map[connectors.TableName]bool
	// sequences has the new name of each of the source's.
	sequences map[string]string
}

// typeSyntax admits no comment, string or second statement. That the rest is a
// type and nothing more is the server's to say, in to_regtype.
var typeSyntax = regexp.MustCompile(`^(\w+|"([^"\x00]|"")+"|[ .]|\([\w, ]+(,-\d+)?\)|\[\])+$`)

const presentQuery = `
SELECT 's', '', nspname::text FROM pg_namespace
UNION ALL SELECT 'x', '', extname::text FROM pg_extension
UNION ALL SELECT 't', '', name FROM unnest($1::text[]) name JOIN pg_type ON oid = to_regtype(name) AND typtype <> 'p'
UNION ALL SELECT 'q', '', relname::text FROM pg_class WHERE relkind = 'S' AND pg_table_is_visible(oid)
UNION ALL SELECT 'c', '', collname::text FROM pg_collation WHERE collname = ANY ($2::text[]) AND pg_collation_is_visible(oid)
UNION ALL SELECT 'r', nspname::text, relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = ANY ($3::text[])`

// newPlanner asks the database which it has of all that new tables may need.
func (t *target) newPlanner(ctx context.Context) (*planner, error) {
	p := &planner{target: t, schemas: map[string]bool{}, types: map[string]bool{}, collations: map[string]bool{},
		extensions: map[string]bool{}, visibleSequences: map[string]bool{}, relations: map[connectors.TableName]bool{}, sequences: map[string]string{}}
	var types, collations, schemas []string
	for _, table := range t.tables {
		if p.relations[table.name] = true; table.load.Existing != nil {
			continue
		}
		schemas = append(schemas, table.name.Schema)
		for _, c := range table.load.Columns {
			d := detailOf(c)
			types, collations = append(types, when(c.Native.System == system, c.Native.Type), d.Domain), append(collations, d.Collation)
			for _, u := range d.Types {
				types = append(append(types, onPath(u.Schema, u.Name)), u.Types...)
			}
			for _, s := range d.Sequences {
				schemas = append(schemas, cmp.Or(s.Schema, t.defaultSchema))
			}
		}
	}
	distinct := func(all []string) []string { return slices.Compact(slices.Sorted(slices.Values(all))) }
	types = slices.DeleteFunc(distinct(types), func(sql string) bool { return !typeSyntax.MatchString(sql) })
	present, err := collect[struct{ Kind, Schema, Name string }](ctx, t.control, presentQuery, types, distinct(collations), distinct(schemas))
	sets := map[string]map[string]bool{"s": p.schemas, "x": p.extensions, "t": p.types, "c": p.collations, "q": p.visibleSequences}
	for _, row := range present {
		if row.Kind == "r" {
			p.relations[connectors.TableName{Schema: row.Schema, Name: row.Name}] = true
		} else {
			sets[row.Kind][row.Name] = true
		}
	}
	return p, err
}

func (p *planner) needSchema(schema string) {
	if schema != "" && !p.schemas[schema] {
		p.schemas[schema] = true
		p.make(step{sql: "CREATE SCHEMA " + quote(schema)}, "SCHEMA "+quote(schema))
	}
}

// make plans a step whose object is dropped again if the copy fails.
func (p *planner) make(s step, object string) {
	s.done = func() { p.undo = append(p.undo, "DROP "+object) }
	p.steps = append(p.steps, s)
}

// inSchema quotes the name of an object to be made.
func (p *planner) inSchema(schema, name string) string {
	return onPath(cmp.Or(schema, p.defaultSchema), name)
}

// claim takes a name among a schema's tables, indexes and sequences, if it is free.
func (p *planner) claim(schema, name string) bool {
	key := connectors.TableName{Schema: schema, Name: name}
	defer func() { p.relations[key] = true }()
	return !p.relations[key]
}

// freeName names an index or a sequence, and freeConstraint what has a name only within its table.
func (p *planner) freeName(t *table, wish string) string {
	return connectors.FreeName(wish, longestName, func(name string) bool { return t.claim(name) && p.claim(t.name.Schema, name) })
}

func (t *table) freeConstraint(wish string) string {
	return quote(connectors.FreeName(wish, longestName, t.claim))
}

func (t *table) claim(name string) bool {
	if slices.Contains(t.constraints, name) {
		return false
	}
	t.constraints = append(t.constraints, name)
	return true
}

func sourceName(c connectors.Column) string { return cmp.Or(c.Was, c.Name) }

// planTable plans all of a new table but its foreign keys.
func (p *planner) planTable(t *table) error {
	p.needSchema(t.name.Schema)
	var columns []string
	var parts []step
	for i, c := range t.load.Columns {
		if len(c.Name) > longestName {
			return connectors.LongName(t.load.Name, c.Name, nameLimit)
		}
		declared, err := p.declare(t, c)
		if err != nil {
			return err
		}
		notNull := c.NotNull || slices.Contains(t.load.PrimaryKey, i)
		columns = append(columns, quote(c.Name)+" "+declared+p.collate(t, c)+when(notNull, " NOT NULL"))
		if c.Identity != nil {
			p.planNumbering(t, c, declared, notNull)
		} else if c.Default != nil && detailOf(c).Sequences != nil { // which may be made only as the table is published
			t.lateDefaults = append(t.lateDefaults, p.planDefault(t, c))
		} else if c.Default != nil {
			parts = append(parts, p.planDefault(t, c))
		}
		if c.Comment != "" {
			parts = append(parts, t.comment("COLUMN "+t.loadedInto+"."+quote(c.Name), "the comment on column "+c.Name, c.Comment))
		}
	}
	if t.load.Comment != "" {
		parts = append(parts, t.comment("TABLE "+t.loadedInto, "its comment", t.load.Comment))
	}
	for _, x := range detailOf(t.load.Columns[0]).Extensions {
		if part := "the extension " + quote(x.Name); !p.extensions[x.Name] && p.refusesSQL {
			t.load.Note("%s was left out, since %s", part, needsAllowSQL)
		} else if !p.extensions[x.Name] {
			p.planExtension(step{table: t, part: part}, x)
		}
	}
	p.planIndexes(t)
	for _, check := range t.load.Checks {
		name := t.freeConstraint(cmp.Or(check.Name, t.name.Name+"_check"))
		add := step{table: t, part: "check " + name, sql: fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s CHECK (%s)", t.loadedInto, name, check.Expr.SQL)}
		if check.NotValid {
			add.sql += " NOT VALID"
			t.keys = append(t.keys, add)
		} else {
			parts = append(parts, add) // before the load, so that the server names the row that breaks it
		}
	}
	create := step{table: t, sql: "CREATE TABLE " + t.loadedInto + " (\n  " + strings.Join(columns, ",\n  ") + "\n)"}
	p.steps = append(append(p.steps, create), parts...)
	return nil
}

func (t *table) comment(on, part, text string) step {
	return step{table: t, part: part, sql: "COMMENT ON " + on + " IS " + literal(text)}
}

// declare returns a new column's type, and plans the types that it needs.
func (p *planner) declare(t *table, c connectors.Column) (string, error) {
	d, natural := detailOf(c), typemap.Declare(typemap.Postgres, c)
	own := cmp.Or(d.Domain, c.Native.Type)
	switch {
	case c.Native.System != system:
		return natural, nil
	case p.types[own]:
		return own, nil
	case d.Types == nil || !typeSyntax.MatchString(own):
		t.load.Note("column %s is %s here, since the database has no type %s", c.Name, natural, own)
		return natural, nil
	}
	for _, u := range d.Types {
		if name := onPath(u.Schema, u.Name); !p.types[name] {
			if err := p.planType(t, c, u); err != nil {
				return "", err
			}
			p.types[name] = true
		}
	}
	return own, nil
}

func (p *planner) collate(t *table, c connectors.Column) string {
	d := detailOf(c)
	collation := d.Collation
	if d.Locale != "" && !p.collations[collation] {
		name := p.inSchema("", collation)
		p.collations[collation] = true
		p.make(step{table: t, wayOut: "make the collation " + name + " yourself, or leave it behind with --cast", sql: fmt.Sprintf(
			"CREATE COLLATION %s (provider = icu, locale = %s, deterministic = %t)", name, literal(d.Locale), !d.Nondeterministic)}, "COLLATION "+name)
	} else if collation != "" && !p.collations[collation] {
		t.load.Note("column %s has the default collation here, since the database has no %s", c.Name, quote(collation))
	}
	return when(p.collations[collation], " COLLATE "+quote(collation))
}

func (p *planner) planDefault(t *table, c connectors.Column) step {
	for _, s := range detailOf(c).Sequences {
		p.planSequence(t, s)
	}
	set := "ALTER TABLE " + t.loadedInto + " ALTER " + quote(c.Name) + " SET DEFAULT "
	s := step{table: t, part: "the default of column " + c.Name, sql: set + "(" + c.Default.SQL + ")"}
	// As for uuid_generate_v4(), where the target lacks its extension.
	if plain, err := sqlexpr.Default(*c.Default, system, c.Type); err == nil && plain != "" {
		s.instead = set + "(" + plain + ")"
	}
	return s
}
