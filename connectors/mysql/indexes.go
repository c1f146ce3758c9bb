package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/connectors"
)

// leadsWith reports whether the server could find rows by those columns in an index.
func leadsWith(x connectors.Index, columns []string) bool {
	return x.Native.Type == "" && len(x.Keys) >= len(columns) &&
		slices.EqualFunc(x.Keys[:len(columns)], columns, func(key connectors.IndexKey, name string) bool { return key.Column == name && key.Prefix == 0 })
}

func indexOn(columns ...string) (x connectors.Index) {
	for _, name := range columns {
		x.Keys = append(x.Keys, connectors.IndexKey{Column: name})
	}
	return x
}

// planIndexes adds those that the server needs for foreign keys and AUTO_INCREMENT,
// so that all are built in one pass.
func (p *tablePlan) planIndexes(links []*link) {
	indexes, primary := slices.Clone(p.Indexes), indexOn(p.KeyNames(strings.Clone)...)
	need := func(name string, columns ...string) int {
		at := slices.IndexFunc(indexes, func(x connectors.Index) bool { return leadsWith(x, columns) && x.Where == nil && p.prefixes(x) == nil })
		if leadsWith(primary, columns) {
			return -1
		} else if at < 0 {
			at, indexes = len(indexes), append(indexes, indexOn(columns...))
			indexes[at].Name = name
		}
		return at
	}
	for _, l := range links {
		need(l.Name, l.Columns...)
	}
	numbering := -1
	if p.numbered >= 0 {
		numbering = need("", p.Columns[p.numbered].Name)
	}
	names := namespace{"primary": true}
	for i, x := range indexes {
		x.Name = names.claim(x.Name, cmp.Or(x.Keys[0].Column, "expression"))
		for _, clause := range p.indexClauses(x, names) {
			if i == numbering {
				p.keys = append(p.keys, clause)
			} else {
				p.indexes = append(p.indexes, part{"index " + x.Name, "ADD " + clause})
			}
		}
	}
}

// prefixes returns, for an index that is too long, how much of each key can count.
func (p *tablePlan) prefixes(x connectors.Index) (prefixes []int) {
	types, all := make([]columnType, len(x.Keys)), make([]int, len(x.Keys))
	for i, key := range x.Keys {
		if all[i] = i; key.Expr == nil {
			types[i] = p.types[p.columnIndex(key.Column)]
		}
		if key.Prefix > 0 {
			types[i] = types[i].limitedTo(int64(key.Prefix))
		}
	}
	for _, i := range fitKey(types, all) {
		prefixes = append(prefixes, make([]int, len(x.Keys)-len(prefixes))...)
		prefixes[i] = types[i].length()
	}
	return prefixes
}

// indexClauses spells an index as nearly as the server can have it.
func (p *tablePlan) indexClauses(x connectors.Index, names namespace) []string {
	if p.mariadb && slices.ContainsFunc(x.Keys, func(key connectors.IndexKey) bool { return key.Expr != nil }) {
		p.Note("index %s was left out, since MariaDB has no index on an expression", x.Name)
		return nil
	}
	switch x.Native.Type {
	case "":
	case "fulltext", "spatial":
		return []string{strings.TrimSpace(strings.ToUpper(x.Native.Type) + " " + keyClause(x, nil) + " " + parserSyntax.FindString(x.Native.Detail))}
	default:
		p.Note("index %s was left out, since it is a %s index", x.Name, x.Native.Type)
		return nil
	}
	if x.Where != nil && x.Unique {
		x.Unique = false
		p.Note("unique key %s is a plain index on all rows, since the server has no partial index", x.Name)
	} else if x.Where != nil {
		p.Note("index %s is on all rows, since the server has no partial index", x.Name)
	}
	prefixes := p.prefixes(x)
	if !x.Unique && prefixes != nil {
		p.Note("index %s has only the start of long values, to fit in a key", x.Name)
	}
	if !x.Unique || prefixes == nil {
		for _, key := range x.Keys {
			if x.Unique && key.Expr == nil {
				p.keyed = append(p.keyed, p.columnIndex(key.Column))
			}
		}
		return []string{keyClause(x, prefixes)}
	}
	return p.longUnique(x, prefixes, names)
}

// longUnique keeps long values unique by their hashes, as a unique prefix would
// refuse distinct ones. No query can use that, so a plain index goes with it.
func (p *tablePlan) longUnique(x connectors.Index, prefixes []int, names namespace) []string {
	hashed := x
	hashed.Keys = slices.Clone(x.Keys)
	for i, key := range x.Keys {
		if hashed.Keys[i].Descending = false; prefixes[i] > 0 && !p.mariadb { // which hashes by itself
			hashed.Keys[i] = connectors.IndexKey{Expr: &connectors.Expr{SQL: "CAST(SHA2(" + quote(key.Column) + ", 256) AS BINARY(64))"}}
		}
	}
	if !p.mariadb {
		p.hashed = append(p.hashed, x)
	} else if p.Columns[p.columnIndex(x.Keys[0].Column)].Native.System == system {
		return []string{keyClause(hashed, nil)} // just as it was
	}
	x.Unique, x.Name = false, names.claim(x.Name+"_prefix", "prefix")
	return []string{keyClause(hashed, nil), keyClause(x, prefixes)}
}

func keyClause(x connectors.Index, prefixes []int) string {
	keys := make([]string, len(x.Keys))
	for i, key := range x.Keys {
		if prefixes != nil {
			key.Prefix = cmp.Or(prefixes[i], key.Prefix)
		}
		if keys[i] = quote(key.Column); key.Expr != nil {
			keys[i] = "(" + key.Expr.SQL + ")"
		} else if key.Prefix > 0 {
			keys[i] += fmt.Sprintf("(%d)", key.Prefix)
		}
		if key.Descending {
			keys[i] += " DESC"
		}
	}
	clause := "KEY " + quote(x.Name) + " (" + strings.Join(keys, ", ") + ")"
	if x.Unique {
		return "UNIQUE " + clause
	}
	return clause
}

// buildIndexes adds the indexes, or just the unique ones, in one ALTER. If that fails,
// an empty table shows whether it was for some index that the server cannot have.
func (t *targetTable) buildIndexes(ctx context.Context, c *conn, onlyUnique bool) error {
	var parts, later []part
	for _, p := range t.plan.indexes {
		if !onlyUnique || strings.HasPrefix(p.sql, "ADD UNIQUE") {
			parts = append(parts, p)
		} else {
			later = append(later, p)
		}
	}
	if t.plan.indexes = later; parts == nil {
		return nil
	}
	err := c.exec(ctx, t.plan.alter(t.destination(), parts...))
	if refused(err) && !repeats(err) && !denied(err) {
		if err := c.exec(ctx, "CREATE TABLE "+t.spare()+" LIKE "+t.destination()); err != nil {
			return err
		}
		possible, failure := c.addEach(ctx, t.spare(), parts, t.load)
		if failure = cmp.Or(failure, c.exec(ctx, "DROP TABLE "+t.spare())); failure != nil || possible == nil {
			return failure
		} else if len(possible) < len(parts) {
			err = c.exec(ctx, t.plan.alter(t.destination(), possible...))
		}
	}
	if repeats(err) {
		return fmt.Errorf("its rows break a unique key: %w; mend them in the source, set them aside with --max-rejects, or add --skip indexes",
			t.unhashed(ctx, c, t.named(err)))
	} else if err != nil {
		return fmt.Errorf("building its indexes, which --skip indexes leaves out: %w", t.named(err))
	}
	return nil
}

// unhashed puts the repeated value in an error that shows only its hash.
func (t *targetTable) unhashed(ctx context.Context, c *conn, err error) error {
	for _, x := range t.plan.hashed {
		var columns []string
		for _, key := range x.Keys {
			if key.Expr == nil {
				columns = append(columns, key.Column)
			}
		}
		hashes := connectors.QuoteAll(columns, func(name string) string { return "SHA2(" + quote(name) + ", 256)" })
		names := connectors.QuoteAll(columns, quote)
		if !strings.Contains(err.Error(), x.Name) {
			continue
		} else if value, _ := c.value(ctx, fmt.Sprintf("SELECT ANY_VALUE(CONCAT_WS('-', %s)) FROM %s WHERE CONCAT(%s) IS NOT NULL GROUP BY %[3]s HAVING COUNT(*) > 1 LIMIT 1",
			names, t.destination(), hashes)); value != "" {
			return fmt.Errorf("key %s has %s twice", x.Name, connectors.Shown([]byte(value)))
		}
	}
	return err
}

func repeats(err error) bool {
	return refused(err, protocol.ER_DUP_ENTRY, protocol.ER_DUP_ENTRY_WITH_KEY_NAME, protocol.ER_DUP_UNIQUE, protocol.ER_DUP_KEY)
}
