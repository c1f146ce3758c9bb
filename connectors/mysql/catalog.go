package mysql

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// relation is a table or a view, as the server's catalog has it.
type relation struct {
	name connectors.TableName
	// kind is a TABLE_TYPE, such as BASE TABLE or VIEW.
	kind, engine, comment      string
	transactional, partitioned bool
	// rows and rowBytes are estimates.
	rows, rowBytes int64
	nextID         string
	columns        []column
	primaryKey     []connectors.IndexKey
	indexes        []connectors.Index
	foreignKeys    []connectors.ForeignKey
	checks         []connectors.Check
	triggers       []string
	// lost is what it has, and a description of it cannot say.
	lost []loss
}

// loss is one thing that is not carried over, and the heading that it is listed under.
type loss struct{ heading, name string }

type column struct {
	name string
	columnType
	notNull, required, generated, numbered bool
	// period marks the start or end of a row in a system-versioned table.
	period bool
	// initial is its default, as SQL.
	initial, comment string
	// attributes are those that only this system has, as SQL.
	attributes []string
}

func (r *relation) isView() bool { return strings.HasSuffix(r.kind, "VIEW") }

// isTable reports whether a TABLE_TYPE holds rows of its own.
func isTable(kind string) bool { return kind == "BASE TABLE" || kind == "SYSTEM VERSIONED" }

func (r *relation) columnIndex(name string) int {
	return slices.IndexFunc(r.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
}

func (r *relation) lose(heading, part string) {
	r.lost = append(r.lost, loss{heading, strings.TrimSuffix(r.name.Name+"."+part, ".")})
}

// identity is equal for all the names that mean one table.
func (s server) identity(name connectors.TableName) string {
	if s.foldsNames {
		return strings.ToLower(qualified(name))
	}
	return qualified(name)
}

// catalog reads information_schema for many tables at once.
type catalog struct {
	*conn
	// relations are by their identity, and names by their schema.
	relations map[string]*relation
	names     map[string][]string
}

// describe returns nil for a table that does not exist, or that the user cannot see.
func (c *conn) describe(ctx context.Context, names []connectors.TableName) ([]*relation, error) {
	k, all := catalog{c, map[string]*relation{}, map[string][]string{}}, make([]*relation, len(names))
	for i, name := range names {
		if all[i] = k.relations[c.identity(name)]; all[i] == nil {
			all[i] = &relation{name: name}
			k.relations[c.identity(name)], k.names[name.Schema] = all[i], append(k.names[name.Schema], name.Name)
		}
	}
	if err := k.readTables(ctx); err != nil {
		return nil, err
	}
	maps.DeleteFunc(k.relations, func(_ string, r *relation) bool { return r.kind == "" })
	for _, read := range []func(context.Context) error{k.readColumns, k.readIndexes, k.readTriggers, k.readChecks, k.readDefinitions} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	for i, r := range all {
		if r.kind == "" {
			all[i] = nil
		} else if r.columns == nil {
			return nil, fmt.Errorf("the server shows no columns of %s; check that it can be selected from", r.name)
		}
	}
	return all, nil
}

// each passes on the rows that are about the relations. Those two columns of the
// query name a row's table.
func (k catalog) each(ctx context.Context, schemaColumn, tableColumn, valuesFrom, order string, take func(r *relation, row []string) error) error {
	if len(k.relations) == 0 {
		return nil
	}
	for schema, names := range k.names {
		rows, err := k.query(ctx, fmt.Sprintf("SELECT %s, %s WHERE %s = %s AND %[1]s IN (%[5]s) %s",
			tableColumn, valuesFrom, schemaColumn, literal(schema), connectors.QuoteAll(names, literal), order))
		if err != nil {
			return err
		}
		for _, row := range rows {
			if r := k.relations[k.identity(connectors.TableName{Schema: schema, Name: row[0]})]; r != nil {
				if err := take(r, row[1:]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (k catalog) readTables(ctx context.Context) error {
	return k.each(ctx, "TABLE_SCHEMA", "TABLE_NAME", "TABLE_TYPE, ENGINE, ENGINE IN (SELECT ENGINE FROM information_schema.ENGINES WHERE TRANSACTIONS = 'YES'), "+
		"TABLE_ROWS, AVG_ROW_LENGTH, AUTO_INCREMENT, TABLE_COMMENT, CREATE_OPTIONS FROM information_schema.TABLES", "",
		func(r *relation, row []string) error {
			r.kind, r.engine, r.transactional, r.partitioned = row[0], row[1], row[2] == "1", strings.Contains(row[7], "partitioned")
			if r.rows, r.rowBytes, r.nextID = number(row[3]), number(row[4]), row[5]; !r.isView() {
				r.comment = row[6]
			}
			return nil
		})
}

func (k catalog) readColumns(ctx context.Context) error {
	return k.each(ctx, "TABLE_SCHEMA", "TABLE_NAME", "COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE, COLUMN_DEFAULT IS NULL, EXTRA, "+
		"GENERATION_EXPRESSION, COLUMN_COMMENT, COLUMN_DEFAULT, "+k.ifMySQL("SRS_ID")+" FROM information_schema.COLUMNS", "ORDER BY ORDINAL_POSITION",
		func(r *relation, row []string) error {
			t, ok := parseType(row[1])
			if !ok {
				return fmt.Errorf("column %s of %s has the type %s, which cannot be copied; use --query to cast it", row[0], r.name, row[1])
			}
			t.collation = row[2]
			extra := strings.ToUpper(row[5])
			c := column{
				name: row[0], columnType: t, notNull: row[3] == "NO", generated: row[6] != "", comment: row[7],
				numbered: strings.Contains(extra, "AUTO_INCREMENT"), period: row[6] == "ROW START" || row[6] == "ROW END",
			}
			c.required = c.notNull && row[4] == "1" && !c.generated && !c.numbered
			if !r.isView() {
				if c.attributes = attributeSyntax.FindAllString(extra, -1); row[9] != "" {
					c.attributes = append(c.attributes, "SRID "+row[9])
				}
				if strings.Contains(extra, "DEFAULT_GENERATED") {
					c.initial = r.storedExpression(row[8], "defaults", c.name)
				}
			}
			r.columns = append(r.columns, c)
			return nil
		})
}

func (k catalog) readIndexes(ctx context.Context) error {
	hidden := "IS_VISIBLE = 'NO'"
	if k.mariadb {
		hidden = "IGNORED = 'YES'"
	}
	return k.each(ctx, "TABLE_SCHEMA", "TABLE_NAME", "INDEX_NAME, NON_UNIQUE, INDEX_TYPE, COLUMN_NAME, COLLATION, SUB_PART, "+k.ifMySQL("EXPRESSION")+
		", SEQ_IN_INDEX = 1 AND ("+hidden+" OR INDEX_COMMENT <> '') FROM information_schema.STATISTICS", "ORDER BY SEQ_IN_INDEX, INDEX_NAME",
		func(r *relation, row []string) error {
			name, kind := row[0], strings.ToLower(row[2])
			key := connectors.IndexKey{Column: row[3], Descending: row[4] == "D", Prefix: int(number(row[5]))}
			if row[6] != "" {
				key.Expr = &connectors.Expr{System: system, SQL: r.storedExpression(row[6], "indexes", name)}
			} else if at := r.columnIndex(key.Column); at < 0 || r.columns[at].period {
				return nil // history adds the end of a row to each unique key
			}
			if row[7] == "1" {
				r.lose("the comments and invisibility of indexes", name)
			}
			if name == "PRIMARY" {
				r.primaryKey = append(r.primaryKey, key)
				return nil
			}
			at := slices.IndexFunc(r.indexes, func(x connectors.Index) bool { return x.Name == name })
			if at < 0 {
				at, r.indexes = len(r.indexes), append(r.indexes, connectors.Index{Name: name, Unique: row[1] == "0"})
			}
			if kind != "btree" && kind != "hash" {
				r.indexes[at].Native, key.Prefix = connectors.Native{System: system, Type: kind}, 0
			}
			r.indexes[at].Keys = append(r.indexes[at].Keys, key)
			return nil
		})
}

func (k catalog) readTriggers(ctx context.Context) error {
	return k.each(ctx, "EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", "TRIGGER_NAME FROM information_schema.TRIGGERS", "ORDER BY 2",
		func(r *relation, row []string) error {
			r.triggers = append(r.triggers, row[0])
			return nil
		})
}

// readChecks leaves MariaDB's to readDefinitions.
func (k catalog) readChecks(ctx context.Context) error {
	if k.mariadb {
		return nil
	}
	return k.each(ctx, "TABLE_SCHEMA", "TABLE_NAME", "CONSTRAINT_NAME, CHECK_CLAUSE, ENFORCED FROM (SELECT * FROM information_schema.TABLE_CONSTRAINTS "+
		"WHERE CONSTRAINT_TYPE = 'CHECK') t JOIN information_schema.CHECK_CONSTRAINTS USING (CONSTRAINT_SCHEMA, CONSTRAINT_NAME)", "ORDER BY 2",
		func(r *relation, row []string) error {
			if row[2] != "YES" {
				r.lose("checks that are not enforced", row[0])
			} else if sql := r.storedExpression(row[1], "checks", row[0]); sql != "" {
				r.checks = append(r.checks, connectors.Check{Name: row[0], Expr: connectors.Expr{System: system, SQL: sql}})
			}
			return nil
		})
}

func (s server) ifMySQL(value string) string {
	if s.mariadb {
		return "NULL"
	}
	return value
}
