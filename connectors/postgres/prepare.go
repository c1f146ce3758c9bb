package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

func (t *target) Prepare(ctx context.Context, loads []*connectors.Load) (prepared connectors.Prepared, err error) {
	natives, err := t.knownTypes(ctx, loads)
	if err != nil {
		return prepared, err
	}
	if err := t.clearLeftovers(ctx); err != nil {
		return prepared, err
	}
	var statements, loadedInto []string
	for i, table := range t.tables {
		table.load = loads[i]
		table.choosePath()
		if schema := quote(table.name.Schema); !table.HasSchema && !slices.Contains(t.madeSchemas, schema) {
			t.madeSchemas, statements = append(t.madeSchemas, schema), append(statements, "CREATE SCHEMA "+schema)
		}
		ready, err := table.readyStatements(natives, &prepared.Notes)
		if err != nil {
			return prepared, err
		}
		statements, loadedInto = append(statements, ready...), append(loadedInto, table.loadedInto)
		t.inTransaction = t.inTransaction || table.path != staged
	}
	if prepared.Loaders = t.options.LanesWithin(2 * connectors.OutputBytes); t.inTransaction {
		prepared.Loaders, statements = 1, slices.Insert(statements, 0, "BEGIN")
	}
	t.needsClearing, t.oneLoader = !t.inTransaction, prepared.Loaders == 1
	if err := t.control.run(ctx, statements...); err != nil {
		return prepared, err
	}
	// The domains of new tables come from what the server made, not from what was asked.
	made, err := t.control.columnsOf(ctx, loadedInto)
	if err != nil {
		return prepared, err
	}
	prepared.Method = methodText
	for i, table := range t.tables {
		if table.canFreeze = table.path == staged && t.oneLoader; table.load.Existing == nil {
			table.columns = made[i]
		}
		if err := table.matchFields(t.options.Method, &prepared.Notes); err != nil {
			return prepared, err
		}
		if table.method(t.options.Method) == methodBinary {
			prepared.Method = methodBinary
		}
	}
	return prepared, t.planIndexes(ctx)
}

// clearLeftovers drops what killed copies into the same tables have left.
func (t *target) clearLeftovers(ctx context.Context) error {
	found, err := collect[connectors.TableName](ctx, t.control, `SELECT schemaname::text, tablename::text FROM pg_tables
		WHERE starts_with(tablename, $1) AND pg_has_role(tableowner, 'USAGE')`, connectors.OwnPrefix)
	if err != nil {
		return err
	}
	var drops []string
	for _, left := range found {
		if slices.ContainsFunc(t.tables, func(table *table) bool {
			return left.Schema == table.name.Schema && strings.HasPrefix(left.Name, table.name.StagingPrefix())
		}) {
			drops = append(drops, "DROP TABLE IF EXISTS "+qualified(left, ""))
		}
	}
	return t.control.run(ctx, drops...)
}

func (t *table) choosePath() {
	switch existing := t.load.Existing; {
	case existing == nil || t.Plain && (t.load.Replace || !existing.HasRows):
		t.path, t.loadedInto = staged, qualified(t.staging, "")
	case t.HasForeignKey:
		t.path, t.loadedInto = throughTemporary, "pg_temp."+quote(t.staging.Name)
	default:
		t.path, t.loadedInto = inPlace, t.quoted
	}
}

// readyStatements make the place that the table's rows are loaded into.
func (t *table) readyStatements(natives map[string]bool, notes *[]string) ([]string, error) {
	switch {
	case t.path == inPlace && t.load.Replace:
		// TRUNCATE would lock readers out, and show an older snapshot no rows.
		return []string{"DELETE FROM " + t.quoted}, nil
	case t.path == inPlace:
		return nil, nil
	case t.path == throughTemporary:
		return []string{fmt.Sprintf("CREATE TEMP TABLE %s ON COMMIT DROP AS SELECT * FROM %s WITH NO DATA", t.loadedInto, t.quoted)}, nil
	}
	columns := []string{"LIKE " + t.quoted + " INCLUDING ALL EXCLUDING INDEXES"}
	if t.load.Existing == nil {
		columns = nil
		for i, c := range t.load.Columns {
			if len(c.Name) > longestName {
				return nil, fmt.Errorf("table %s: the name of column %q is longer than PostgreSQL's %d bytes; rename it in the source",
					t.load.Name, c.Name, longestName)
			}
			declared := naturalType(c)
			if c.Native.System == system && natives[c.Native.Type] {
				declared = c.Native.Type
			} else if c.Native.System == system {
				*notes = append(*notes, fmt.Sprintf("%s.%s is %s here, since the database has no type %s",
					t.load.Name, c.Name, declared, c.Native.Type))
			}
			if c.NotNull || slices.Contains(t.load.PrimaryKey, i) {
				declared += " NOT NULL"
			}
			columns = append(columns, quote(c.Name)+" "+declared)
		}
	}
	return []string{"CREATE TABLE " + t.loadedInto + " (" + strings.Join(columns, ", ") + ")"}, nil
}

// typeSyntax admits no comment, string or second statement. That the rest is a
// type and nothing more is the server's to say.
var typeSyntax = regexp.MustCompile(`^(\w+|"([^"\x00]|"")+"|[ .]|\([\w, ]+(,-\d+)?\)|\[\])+$`)

// knownTypes returns those PostgreSQL types of the source that this database has too.
func (t *target) knownTypes(ctx context.Context, loads []*connectors.Load) (map[string]bool, error) {
	known := map[string]bool{}
	var asked []string
	for _, load := range loads {
		for _, c := range load.Columns {
			if _, seen := known[c.Native.Type]; !seen && c.Native.System == system && typeSyntax.MatchString(c.Native.Type) {
				known[c.Native.Type], asked = false, append(asked, c.Native.Type)
			}
		}
	}
	if len(asked) == 0 {
		return known, nil
	}
	found, err := collect[struct{ Name string }](ctx, t.control,
		"SELECT name FROM unnest($1::text[]) name WHERE to_regtype(name) IS NOT NULL", asked)
	for _, row := range found {
		known[row.Name] = true
	}
	return known, err
}

// matchFields settles how each column of the batches is sent.
func (t *table) matchFields(method string, notes *[]string) error {
	t.load.Domains = make([]codec.Domain, len(t.load.Columns))
	var matched []column
	for i, from := range t.load.Columns {
		at := slices.IndexFunc(t.columns, func(c column) bool { return c.Name == from.Name })
		if at < 0 {
			return fmt.Errorf("table %s has no column %q", t.load.Name, from.Name)
		}
		c := t.columns[at]
		matched = append(matched, c)
		if t.load.Domains[i] = c.domain(); c.Generated {
			*notes = append(*notes, fmt.Sprintf("%s.%s is computed by the target, not copied", t.load.Name, c.Name))
			continue
		}
		if from.Native != (connectors.Native{System: system, Type: c.Declared}) {
			if err := c.guardText(&t.load.Domains[i]); err != nil {
				return fmt.Errorf("table %s: %w", t.load.Name, err)
			}
		}
		form, _ := c.form()
		t.fields = append(t.fields, field{i, form})
	}
	t.load.TakesVerbatim = method != methodText && t.load.RowFormat != "" && t.load.RowFormat == rowFormat(matched)
	if len(t.fields) == 0 {
		return fmt.Errorf("table %s computes every column that the source has; copy into a new table with --into", t.load.Name)
	}
	return nil
}
