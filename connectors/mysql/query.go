package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/sqlexpr"
)

// enclose puts the user's own SQL in brackets that it cannot leave. The server's
// grammar allows neither a statement nor INTO within them.
func enclose(flag, sql string) (string, error) {
	tokens, err := sqlexpr.Tokens(system, sql)
	if err != nil {
		return "", connectors.Usagef("%s is not SQL: %w", flag, err)
	}
	outside, last := "", 0
	for _, token := range tokens {
		outside, last = outside+" "+sql[last:token.Start], token.End
	}
	if outside += " " + sql[last:]; strings.Contains(outside, "/*!") || strings.Contains(outside, "/*M!") {
		return "", connectors.Usagef("%s has a comment that the server would run; write that SQL plainly", flag)
	}
	for len(tokens) > 0 && tokens[len(tokens)-1].Is(";") {
		tokens = tokens[:len(tokens)-1]
	}
	all, rest := phrases(tokens)
	switch has := func(word string) bool { return slices.ContainsFunc(all, func(p phrase) bool { return p.Is(word) }) }; {
	case len(all) == 0:
		return "", connectors.Usagef("%s holds no SQL", flag)
	case has(";"):
		return "", connectors.Usagef("%s holds several statements; give one", flag)
	case len(rest) > 0 || slices.ContainsFunc(tokens, func(t sqlexpr.Token) bool { return t.Kind == sqlexpr.Symbol && (t.Text < " " || t.Text == "\x7f") }):
		return "", connectors.Usagef("%s has a stray bracket or control character", flag)
	case has("INTO"):
		return "", connectors.Usagef("%s may only read; leave out its INTO", flag)
	case has("ORDER") && !has("LIMIT") && !has("FETCH") && !has("FOR") && !has("LOCK"):
		// Without a limit, the server may ignore the order of a subquery.
		return "(" + sql[:tokens[len(tokens)-1].End] + " LIMIT 9223372036854775807)", nil
	}
	return "(" + sql[:tokens[len(tokens)-1].End] + ")", nil
}

// fieldsOf returns the columns that a SELECT would give, and does not run it.
func (c *conn) fieldsOf(ctx context.Context, sql string) (fields []field, err error) {
	err = c.during(ctx, func() error {
		var id uint32
		if id, fields, err = c.prepare(sql); err != nil {
			return err
		}
		return c.closeStatement(id)
	})
	if err == nil && fields == nil {
		err = connectors.Usagef("it gives no rows, and may only read")
	}
	return fields, err
}

// describeQuery returns a query as if it were a view.
func (c *conn) describeQuery(ctx context.Context, name connectors.TableName, from string) (*relation, error) {
	listing := "SELECT ID, COLLATION_NAME, MAXLEN FROM information_schema.COLLATIONS"
	if c.mariadb {
		listing = "SELECT ID, FULL_COLLATION_NAME, MAXLEN FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	collations, err := c.query(ctx, listing+" JOIN information_schema.CHARACTER_SETS USING (CHARACTER_SET_NAME) WHERE COLLATION_NAME <> 'binary'")
	if err == nil {
		// This has each column described in its own character set.
		err = c.exec(ctx, "SET character_set_results = NULL")
	}
	if err != nil {
		return nil, err
	}
	fields, err := c.fieldsOf(ctx, "SELECT * FROM "+from)
	switch {
	case refused(err, protocol.ER_DUP_FIELDNAME, protocol.ER_WRONG_COLUMN_NAME):
		return nil, fmt.Errorf("--query: %w; give each column a name of its own with AS", err)
	case refused(err, protocol.ER_PARSE_ERROR):
		return nil, fmt.Errorf("--query must be one SELECT, which may only read: %w", err)
	case err != nil:
		return nil, fmt.Errorf("--query: %w", err)
	}
	r := &relation{name: name, kind: "VIEW"}
	for _, f := range fields {
		collation := ""
		if at := slices.IndexFunc(collations, func(row []string) bool { return number(row[0]) == int64(f.collation) }); at >= 0 {
			collation, f.length = collations[at][1], f.length/number(collations[at][2])
		}
		r.columns = append(r.columns, column{name: f.name, columnType: f.columnType(collation)})
	}
	return r, c.exec(ctx, "SET character_set_results = utf8mb4")
}

var fieldTypes = map[byte]string{
	protocol.MYSQL_TYPE_TINY: "tinyint", protocol.MYSQL_TYPE_SHORT: "smallint", protocol.MYSQL_TYPE_INT24: "mediumint",
	protocol.MYSQL_TYPE_LONG: "int", protocol.MYSQL_TYPE_LONGLONG: "bigint", protocol.MYSQL_TYPE_YEAR: "year", protocol.MYSQL_TYPE_BIT: "bit",
	protocol.MYSQL_TYPE_FLOAT: "float", protocol.MYSQL_TYPE_DOUBLE: "double", protocol.MYSQL_TYPE_NEWDECIMAL: "decimal",
	protocol.MYSQL_TYPE_DATE: "date", protocol.MYSQL_TYPE_TIME: "time", protocol.MYSQL_TYPE_DATETIME: "datetime",
	protocol.MYSQL_TYPE_TIMESTAMP: "timestamp", protocol.MYSQL_TYPE_JSON: "json", protocol.MYSQL_TYPE_GEOMETRY: "geometry",
	protocol.MYSQL_TYPE_NULL: "tinytext",
}

// columnType is a type that holds the field's values. Its length is in characters.
func (f field) columnType(collation string) columnType {
	t := columnType{name: fieldTypes[f.wireType]}
	switch kind, short := t.family().kind, 0 < f.length && f.length <= 4000; {
	case t.name == "" && collation != "" && short:
		return columnType{name: "varchar", size: fmt.Sprint(f.length), collation: collation}
	case t.name == "" && collation != "":
		return columnType{name: "longtext", collation: collation}
	case t.name == "" && short:
		return columnType{name: "varbinary", size: fmt.Sprint(f.length)}
	case t.name == "":
		t.name = "longblob"
	case t.name == "bit":
		t.size = fmt.Sprint(min(cmp.Or(f.length, 64), 64))
	case kind == codec.Int:
		t.unsigned = f.unsigned && t.name != "year"
	case kind == codec.Decimal:
		digits := int(f.length) - min(f.decimals, 1)
		if !f.unsigned {
			digits--
		}
		t.size, t.scale = strconv.Itoa(max(min(digits, 65), f.decimals, 1)), strconv.Itoa(f.decimals)
	case kind == codec.Time || kind == codec.Timestamp || kind == codec.Instant:
		t.size = strconv.Itoa(min(f.decimals, 6))
	}
	return t
}
