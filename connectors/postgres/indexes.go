package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// index is an index of a table that will be swapped.
type index struct {
	Table        int
	Name         string
	IsConstraint bool
	Unique       bool
	// Definition is what follows the names of the index and its table.
	Definition string
}

const indexesQuery = `
SELECT place - 1, i.relname::text, k.oid IS NOT NULL, indisunique, coalesce(pg_get_constraintdef(k.oid),
	substr(pg_get_indexdef(i.oid), 1 + length(format('CREATE %sINDEX %I ON %I.%I ',
		CASE WHEN indisunique THEN 'UNIQUE ' END, i.relname, nspname, c.relname))))
FROM unnest($1::text[]) WITH ORDINALITY t(name, place)
JOIN pg_class c ON c.oid = to_regclass(t.name) JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_index ON indrelid = c.oid JOIN pg_class i ON i.oid = indexrelid
LEFT JOIN pg_constraint k ON conindid = i.oid AND conrelid = c.oid AND contype <> 'f'
ORDER BY place, i.oid`

// planIndexes gives each staged table the indexes of the table that it will
// replace or, if it is new, the source's primary key.
func (t *target) planIndexes(ctx context.Context) error {
	quoted := make([]string, len(t.tables))
	for i, table := range t.tables {
		quoted[i] = table.quoted
	}
	indexes, err := collect[index](ctx, t.control, indexesQuery, quoted)
	if err != nil {
		return err
	}
	keys, err := collect[connectors.TableName](ctx, t.control,
		"SELECT nspname::text, relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relname ~ '_pkey\\d*$'")
	if err != nil {
		return err
	}
	taken := map[connectors.TableName]bool{}
	for _, key := range keys {
		taken[key] = true
	}
	for i, table := range t.tables {
		if table.load.Existing == nil && len(table.load.PrimaryKey) > 0 {
			indexes = append(indexes, index{Table: i, Name: freeKeyName(table.name, taken), IsConstraint: true,
				Definition: "PRIMARY KEY (" + strings.Join(table.load.KeyNames(quote), ", ") + ")"})
		}
	}
	for _, index := range indexes {
		if table := t.tables[index.Table]; table.path == staged {
			table.addIndex(index)
		}
	}
	return nil
}

// freeKeyName names a primary key as the server would.
func freeKeyName(table connectors.TableName, taken map[connectors.TableName]bool) string {
	for n, suffix := 1, "_pkey"; ; n, suffix = n+1, "_pkey"+strconv.Itoa(n) {
		stem := strings.ToValidUTF8(table.Name[:min(len(table.Name), longestName-len(suffix))], "")
		if name := (connectors.TableName{Schema: table.Schema, Name: stem + suffix}); !taken[name] {
			taken[name] = true
			return name.Name
		}
	}
}

func (t *table) addIndex(index index) {
	staging := t.staging
	staging.Name += "_key" + strconv.Itoa(len(t.buildIndexes)+1)
	build := fmt.Sprintf("INDEX %s ON %s %s", quote(staging.Name), t.loadedInto, index.Definition)
	switch {
	case index.IsConstraint:
		build = fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s %s", t.loadedInto, quote(staging.Name), index.Definition)
	case index.Unique:
		build = "CREATE UNIQUE " + build
	default:
		build = "CREATE " + build
	}
	t.buildIndexes = append(t.buildIndexes, build)
	t.nameIndexes = append(t.nameIndexes, "ALTER INDEX "+qualified(staging, "")+" RENAME TO "+quote(index.Name))
}
