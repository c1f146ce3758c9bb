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

// createTable makes a table for a source's, and returns notes on its types.
func (c *conn) createTable(ctx context.Context, name connectors.TableName, from *connectors.Table) (notes []string, err error) {
	types := make([]columnType, len(from.Columns))
	kept := slices.Clone(from.PrimaryKey)
	for i, col := range from.Columns {
		if types[i], err = c.chooseType(ctx, col); err != nil {
			return nil, err
		} else if col.Native.System == system {
			kept = append(kept, i)
		}
	}
	for _, i := range fitKey(types, from.PrimaryKey) {
		notes = append(notes, fmt.Sprintf("column %s of table %s is made %s(%s), to fit in a key",
			from.Columns[i].Name, from.Name, types[i].name, types[i].size))
	}
	// A server accepts some tables in which not every row would fit.
	for pageBytes(types) > pageRowBytes && moveOffRow(types, kept, 1, shortValueBytes) {
	}
	// The server alone knows its other limits, so it is asked until it agrees.
	for count := 1; ; count *= 2 {
		err := c.exec(ctx, createStatement(name, from, types))
		if !refused(err, protocol.ER_TOO_BIG_ROWSIZE, protocol.ER_TOO_BIG_FIELDLENGTH) {
			return notes, err
		}
		pageCost := int64(0)
		if refused(err, protocol.ER_TOO_BIG_ROWSIZE) && !strings.Contains(err.Error(), "65535") {
			pageCost = pointerBytes
		}
		if !moveOffRow(types, from.PrimaryKey, count, pageCost) {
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
