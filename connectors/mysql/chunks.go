package mysql

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// chunkRows is about as many rows as a server sends in a second.
func (t *sourceTable) chunkRows() int64 { return max((64<<20)/(t.rowBytes+128), 16) }

// findBounds cuts the table by the first column of its key. The outer chunks
// are unbounded, so it does not matter that the snapshot is taken later.
func (t *sourceTable) findBounds(ctx context.Context, c *conn, readers int) error {
	if t.order == nil || t.rows <= t.chunkRows() {
		return nil
	}
	if key := t.order[0]; strings.HasSuffix(key.columnType.name, "int") {
		return t.bisect(ctx, c, "", "", t.rows)
	} else if readers > 1 {
		return t.walk(ctx, c)
	}
	return nil
}

// bisect halves a range of integers until the optimizer, which reads only a few
// pages, finds each part small. Gaps and skew cost a few more steps.
func (t *sourceTable) bisect(ctx context.Context, c *conn, from, to string, rows int64) error {
	if rows <= t.chunkRows() {
		return nil
	}
	ends, err := c.query(ctx, fmt.Sprintf("SELECT MIN(%s), MAX(%[1]s)%s", quote(t.order[0].name), t.from(from, to)))
	if err != nil {
		return err
	}
	var least, most big.Int
	_, hasRows := least.SetString(ends[0][0], 10)
	if most.SetString(ends[0][1], 10); !hasRows || least.Cmp(&most) == 0 {
		return nil
	}
	middle := most.Rsh(most.Add(most.Add(&most, &least), big.NewInt(1)), 1).String()
	half := func(from, to string) error {
		// With FORCE INDEX, MySQL would not bother to estimate.
		plan, err := c.query(ctx, "EXPLAIN FORMAT=TRADITIONAL SELECT 1 FROM "+qualified(t.name)+" USE INDEX (PRIMARY)"+t.where(from, to))
		if err != nil {
			return err
		}
		rowsAt := 9
		if c.mariadb {
			rowsAt = 8
		}
		return t.bisect(ctx, c, from, to, number(plan[0][rowsAt]))
	}
	if err := half(from, middle); err != nil {
		return err
	}
	t.bounds = append(t.bounds, middle)
	return half(middle, to)
}

// walk has the server step through a key that has no arithmetic.
func (t *sourceTable) walk(ctx context.Context, c *conn) error {
	key := t.order[0]
	shown, spell := quote(key.name), literal
	switch kind := key.family().kind; {
	case kind == codec.Decimal:
		spell = func(digits string) string { return digits }
	case key.members != nil || kind == codec.Int || kind == codec.Float:
		return nil // these compare with a literal in another order than they sort in
	case key.collation != "":
		shown, spell = "HEX("+shown+")", func(hex string) string { return "_" + key.charset() + " X'" + hex + "'" }
	case kind == codec.Bytes:
		shown, spell = "HEX("+shown+")", func(hex string) string { return "X'" + hex + "'" }
	}
	for after := ""; ; {
		rows, err := c.query(ctx, fmt.Sprintf("SELECT %s%s%s ORDER BY %s LIMIT %d, 1", shown, t.from("", ""), after, quote(key.name), t.chunkRows()))
		if err != nil || len(rows) == 0 {
			return err
		}
		t.bounds = append(t.bounds, spell(rows[0][0]))
		after = " WHERE " + quote(key.name) + " > " + spell(rows[0][0])
	}
}

func (t *sourceTable) chunks(index int) []connectors.Chunk {
	chunks := []connectors.Chunk{{Table: index}}
	for i, bound := range t.bounds {
		chunks[i].To = bound
		chunks = append(chunks, connectors.Chunk{Table: index, From: bound})
	}
	return chunks
}

// from returns the FROM and WHERE clauses for a half-open range of bounds.
func (t *sourceTable) from(from, to string) string {
	if t.order == nil || t.condition != "" { // which another index may serve better
		return " FROM " + t.sql + t.where(from, to)
	}
	return " FROM " + t.sql + " FORCE INDEX (PRIMARY)" + t.where(from, to)
}

func (t *sourceTable) where(from, to string) string {
	var conditions []string
	if from != "" {
		conditions = append(conditions, quote(t.order[0].name)+" >= "+from)
	}
	if to != "" {
		conditions = append(conditions, quote(t.order[0].name)+" < "+to)
	}
	if t.condition != "" {
		conditions = append(conditions, t.condition)
	}
	if conditions == nil {
		return ""
	}
	return " WHERE " + strings.Join(conditions, " AND ")
}

// selection is the query for a chunk's rows.
func (t *sourceTable) selection(chunk connectors.Chunk) (string, error) {
	for _, bound := range []string{chunk.From, chunk.To} {
		// A chunk may have crossed a link, and its bounds are SQL.
		if bound != "" && !slices.Contains(t.bounds, bound) {
			return "", fmt.Errorf("table %s has no chunk that ends at %q", t.name, bound)
		}
	}
	var values, order []string
	for _, c := range t.picked {
		values = append(values, c.selected(t.lenient))
	}
	for _, c := range t.order {
		order = append(order, quote(c.name))
	}
	sql := "SELECT " + strings.Join(values, ", ") + t.from(chunk.From, chunk.To)
	if order != nil {
		sql += " ORDER BY " + strings.Join(order, ", ")
	}
	if t.limit > 0 {
		sql += fmt.Sprint(" LIMIT ", t.limit)
	}
	return sql, nil
}

// notUnicode starts a value that Unicode cannot hold. No UTF-8 has this byte.
const notUnicode = 0xff

// mayLoseCharacters reports whether the column can hold bytes that the server
// would send as a question mark.
func (t columnType) mayLoseCharacters() bool {
	return !slices.Contains([]string{"", "binary", "latin1", "ucs2"}, t.charset()) && !strings.HasPrefix(t.collation, "utf")
}

func (c column) selected(lenient bool) string {
	name := quote(c.name)
	switch {
	case c.columnType.name == "bit":
		return "CAST(" + name + " AS UNSIGNED)"
	case c.mayLoseCharacters() && lenient:
		// True question marks are hidden, so that those of the conversion can become notUnicode.
		return fmt.Sprintf("REPLACE(REPLACE(REPLACE(CAST(CONVERT(REPLACE(REPLACE(%s, '!', '!e'), '?', '!q') USING utf8mb4) AS BINARY), "+
			"'?', X'%x'), '!q', '?'), '!e', '!')", name, notUnicode)
	case c.mayLoseCharacters():
		return fmt.Sprintf("IF(CAST(CONVERT(%[1]s USING %[2]s) AS BINARY) <=> %[3]s, CAST(%[1]s AS BINARY), CONCAT(X'%[4]x', %[3]s))",
			"CONVERT("+name+" USING utf8mb4)", c.charset(), "CAST("+name+" AS BINARY)", notUnicode)
	}
	return name
}
