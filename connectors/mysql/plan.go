package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/typemap"
)

const maxNameLength = 64

// inFirstPlane reports whether the catalog, which has three bytes for a character, can hold text.
func inFirstPlane(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > 0xffff })
}

func allowedName(name string) bool {
	return name != "" && inFirstPlane(name) && !strings.HasSuffix(name, " ") && !strings.Contains(name, "\x00")
}

// checkName takes an empty column for the name of the table itself.
func checkName(table connectors.TableName, column string) error {
	for _, name := range []string{table.Schema, table.Name, column} {
		if utf8.RuneCountInString(name) > maxNameLength {
			return connectors.Classed(connectors.ErrUsage, connectors.LongName(table, column, "MySQL's 64 characters"))
		} else if name != "" && !allowedName(name) {
			return connectors.Usagef("MySQL does not allow the name %q; give another with --rename or --into", name)
		}
	}
	return nil
}

// namespace is the names that indexes or constraints have taken, in lower case.
type namespace map[string]bool

func (n namespace) claim(wish, otherwise string) string {
	if !allowedName(wish) {
		wish = otherwise
	}
	return connectors.FreeName(wish, maxNameLength, func(name string) bool {
		taken := n[strings.ToLower(name)] || !allowedName(name)
		n[strings.ToLower(name)] = true
		return !taken
	})
}

// planTables plans all new tables together, since foreign keys tie their types and names.
func (t *target) planTables(ctx context.Context) error {
	var planned []*targetTable
	for _, table := range t.tables {
		if table.existing != nil {
			continue
		}
		table.plan, planned = &tablePlan{Load: table.load, server: t.control.server}, append(planned, table)
		for _, col := range table.load.Columns {
			chosen, err := t.chooseType(ctx, table.load, col)
			if err = cmp.Or(checkName(table.load.Name, col.Name), err); err != nil {
				return err
			}
			table.plan.types = append(table.plan.types, chosen)
		}
	}
	t.planLinks(planned)
	for _, table := range planned {
		p := table.plan
		taken, err := t.constraintNames(ctx, table)
		if err != nil {
			return err
		}
		for i, l := range table.links {
			l.Name = taken.claim(l.Name, fmt.Sprint(table.name.Name, "_ibfk_", i+1))
		}
		if p.mariadb { // where a check's name need only differ from those in its table
			taken = namespace{}
			for _, l := range table.links {
				taken.claim(l.Name, "")
			}
		}
		p.planChecks(taken.claim)
		p.planNumbering()
		p.planComments()
		p.planIndexes(table.links)
		p.fitRow()
	}
	return nil
}

// constraintNames returns those of the table's database, in which they must be unique.
func (t *target) constraintNames(ctx context.Context, table *targetTable) (namespace, error) {
	schema := table.name.Schema
	if t.constraints[schema] != nil || table.links == nil && table.load.Checks == nil {
		return t.constraints[schema], nil
	}
	rows, err := t.control.query(ctx, "SELECT CONSTRAINT_NAME FROM information_schema.TABLE_CONSTRAINTS WHERE TABLE_SCHEMA = "+literal(schema)+
		" AND CONSTRAINT_TYPE IN ('FOREIGN KEY', "+t.control.ifMySQL("'CHECK'")+")")
	t.constraints[schema] = namespace{}
	for _, row := range rows {
		t.constraints[schema].claim(row[0], "_")
	}
	return t.constraints[schema], err
}

// exactCollation tells all texts apart, even by trailing spaces.
func (s server) exactCollation() string {
	if s.mariadb {
		return "utf8mb4_nopad_bin"
	}
	return "utf8mb4_0900_bin"
}

// has reports whether the server has a type that the other kind of server declared.
func (s server) has(t columnType) bool {
	if s.mariadb {
		return t.name != "vector"
	}
	return !t.family().mariadbOnly && (t.name != "decimal" || number(t.scale) <= 30)
}

// chooseType keeps a column's own type if this server has it.
func (t *target) chooseType(ctx context.Context, load *connectors.Load, col connectors.Column) (columnType, error) {
	c := t.control
	chosen, ok := parseType(col.Native.Type)
	if !ok || col.Native.System != system || chosen.codecType() != col.Type || !c.has(chosen) {
		dialect := typemap.MySQL
		if c.mariadb {
			dialect = typemap.MariaDB
		}
		chosen, _ = parseType(typemap.Declare(dialect, col))
	} else if name := chosen.collation; name != "" {
		if _, asked := t.collations[name]; !asked {
			err := c.exec(ctx, "DO CONVERT('' USING "+quote(chosen.charset())+") COLLATE "+quote(name))
			if t.collations[name] = err == nil; refused(err) {
				load.Note("the server lacks the collation %s, so columns that have it, in any table, get %s", name, c.exactCollation())
			} else if err != nil {
				return chosen, err
			}
		}
		if !t.collations[name] {
			chosen.collation = ""
		}
	}
	if f := chosen.family(); f.kind == codec.Text && !f.mariadbOnly {
		chosen.collation = cmp.Or(chosen.collation, c.exactCollation())
	} else if f.kind == codec.JSON && c.mariadb {
		chosen.collation = "utf8mb4_bin" // it is text there
	}
	return chosen, nil
}

// fitKey makes columns short enough to be a key together.
func (p *tablePlan) fitKey(key []int) {
	p.keyed = append(p.keyed, key...)
	for _, i := range fitKey(p.types, key) {
		p.Note("column %s is made %s(%s), to fit in a key", p.Columns[i].Name, p.types[i].name, p.types[i].size)
	}
}

// fitRow is needed because a server accepts some tables in which not every row would fit.
func (p *tablePlan) fitRow() {
	kept := slices.Clone(p.keyed)
	for i, c := range p.Columns {
		if c.Native.System == system {
			kept = append(kept, i)
		}
	}
	for pageBytes(p.types) > pageRowBytes && moveOffRow(p.types, kept, 1, shortValueBytes) {
	}
}
