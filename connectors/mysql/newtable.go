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
)

const (
	maxKeyBytes = 3072
	// A column that may be longer than this can be stored off its row's page.
	maxInlineBytes = 255
	// offPageBytes is what such a column leaves on the page.
	offPageBytes = 22
)

// createTable makes a table for a source's, and returns notes on its types.
func (c *conn) createTable(ctx context.Context, name connectors.TableName, from *connectors.Table) (notes []string, err error) {
	types := make([]columnType, len(from.Columns))
	for i, col := range from.Columns {
		if types[i], err = c.chooseType(ctx, col); err != nil {
			return nil, err
		}
	}
	for _, i := range fitKey(types, from.PrimaryKey) {
		notes = append(notes, fmt.Sprintf("column %s of table %s is made %s(%s), to fit in a key",
			from.Columns[i].Name, from.Name, types[i].name, types[i].size))
	}
	// The server alone knows its limits on a row, so it is asked until it agrees.
	for count := 1; ; count *= 2 {
		err := c.exec(ctx, createStatement(name, from, types))
		if !refused(err, protocol.ER_TOO_BIG_ROWSIZE, protocol.ER_TOO_BIG_FIELDLENGTH) {
			return notes, err
		}
		pageIsFull := refused(err, protocol.ER_TOO_BIG_ROWSIZE) && !strings.Contains(err.Error(), "65535")
		if !moveOffRow(types, from.PrimaryKey, count, pageIsFull) {
			return nil, fmt.Errorf("it has too many columns for an InnoDB row; copy fewer, or make the table yourself: %w", err)
		}
	}
}

func createStatement(name connectors.TableName, from *connectors.Table, types []columnType) string {
	var parts []string
	for i, col := range from.Columns {
		part := quote(col.Name) + " " + types[i].String()
		if col.NotNull || slices.Contains(from.PrimaryKey, i) {
			part += " NOT NULL"
		}
		parts = append(parts, part)
	}
	if len(from.PrimaryKey) > 0 {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(from.KeyNames(quote), ", ")+")")
	}
	return "CREATE TABLE " + qualified(name) + " (" + strings.Join(parts, ", ") + ") ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4"
}

// exactCollation tells all texts apart, even by trailing spaces.
func (s server) exactCollation() string {
	if s.mariadb {
		return "utf8mb4_nopad_bin"
	}
	return "utf8mb4_0900_bin"
}

// chooseType keeps a column's own type if this server has it.
func (c *conn) chooseType(ctx context.Context, col connectors.Column) (columnType, error) {
	t, ok := parseType(col.Native.Type)
	if !ok || col.Native.System != system || t.codecType() != col.Type || t.family().mariadbOnly && !c.mariadb || t.name == "vector" && c.mariadb {
		t = c.naturalType(col.Type)
	} else if t.collation != "" {
		err := c.exec(ctx, "DO CONVERT('' USING "+quote(t.charset())+") COLLATE "+quote(t.collation))
		if refused(err) {
			t.collation = ""
		} else if err != nil {
			return t, err
		}
	}
	if f := t.family(); f.kind == codec.Text && !f.mariadbOnly {
		t.collation = cmp.Or(t.collation, c.exactCollation())
	}
	return t, nil
}

// naturalType is the plainest type that holds every value of form.
func (s server) naturalType(form codec.Type) columnType {
	sized := func(name string, size int) columnType { return columnType{name: name, size: strconv.Itoa(size)} }
	switch form.Kind {
	case codec.Bool:
		return sized("tinyint", 1)
	case codec.Int:
		names := [...]string{"tinyint", "smallint", "mediumint", "int", "bigint"}
		return columnType{name: names[min((form.Bits-1)/8, 4)], unsigned: form.Unsigned}
	case codec.Float:
		if form.Bits == 32 {
			return columnType{name: "float"}
		}
		return columnType{name: "double"}
	case codec.Decimal:
		if form.Precision == 0 {
			form.Precision, form.Scale = 65, 30
		}
		if form.Precision <= 65 && form.Scale <= 30 {
			return columnType{name: "decimal", size: strconv.Itoa(form.Precision), scale: strconv.Itoa(form.Scale)}
		}
		return sized("varchar", form.Precision+len("-0."))
	case codec.Date:
		return columnType{name: "date"}
	case codec.Time:
		return sized("time", form.Scale)
	case codec.Timestamp, codec.Instant: // TIMESTAMP has only the years 1970 to 2038
		return sized("datetime", form.Scale)
	case codec.UUID: // MariaDB's UUID refuses some
		return sized("char", 36)
	case codec.JSON:
		if s.mariadb { // MySQL's JSON rewrites its text
			return columnType{name: "json"}
		}
	case codec.Bytes:
		if 0 < form.Length && form.Length <= 16_000 {
			return sized("varbinary", form.Length)
		}
		return columnType{name: "longblob"}
	case codec.Text:
		if 0 < form.Length && form.Length <= 16_000 {
			return sized("varchar", form.Length)
		}
	}
	return columnType{name: "longtext"}
}

// isString reports whether a type's size is a number of characters or bytes.
func (t columnType) isString() bool {
	return strings.HasSuffix(t.name, "char") || strings.HasSuffix(t.name, "binary")
}

func (t columnType) characterBytes() int64 {
	switch charset := t.charset(); {
	case t.family().kind == codec.Bytes, charset == "ascii", strings.HasPrefix(charset, "latin"):
		return 1
	case charset == "utf8mb3":
		return 3
	}
	return 4
}

// mostBytes is at least what a value takes.
func (t columnType) mostBytes() int64 {
	switch f := t.family(); {
	case t.isString():
		return int64(t.length()) * t.characterBytes()
	case f.lobBytes > 0:
		return f.lobBytes
	case f.kind == codec.Decimal || f.mariadbOnly:
		return 32
	}
	return 8
}

// fitKey shares a key's bytes among its columns, and returns those that it had
// to give a limit.
func fitKey(types []columnType, key []int) (limited []int) {
	key = slices.Clone(key)
	slices.SortStableFunc(key, func(a, b int) int { return cmp.Compare(types[a].mostBytes(), types[b].mostBytes()) })
	room := int64(maxKeyBytes)
	for done, i := range key {
		t := &types[i]
		if share := room / int64(len(key)-done); t.family().lobBytes > 0 || t.isString() && t.mostBytes() > share {
			narrow := columnType{name: "varchar", size: strconv.FormatInt(min(share/t.characterBytes(), t.mostBytes()), 10), collation: t.collation}
			if t.family().kind == codec.Bytes {
				narrow.name = "varbinary"
			} else if t.collation == "" {
				narrow.collation = "utf8mb4_bin" // as JSON has
			}
			*t, limited = narrow, append(limited, i)
		}
		room -= t.mostBytes()
	}
	return limited
}

// moveOffRow turns up to count of the widest strings into TEXT or BLOB, and
// reports whether there were any.
func moveOffRow(types []columnType, key []int, count int, pageIsFull bool) bool {
	var wide []*columnType
	for i := range types {
		t := &types[i]
		staysOnPage := t.mostBytes() <= maxInlineBytes || t.name == "binary"
		if t.isString() && !slices.Contains(key, i) && t.mostBytes() > offPageBytes && (staysOnPage || !pageIsFull) {
			wide = append(wide, t)
		}
	}
	slices.SortStableFunc(wide, func(a, b *columnType) int { return cmp.Compare(b.mostBytes(), a.mostBytes()) })
	for _, t := range wide[:min(count, len(wide))] {
		name := "mediumtext"
		if t.family().kind == codec.Bytes {
			name = "mediumblob"
		}
		*t = columnType{name: name, collation: t.collation}
	}
	return len(wide) > 0
}
