package testdb

import (
	"strings"

	"github.com/ncruces/go-sqlite3"
)

func runSQLite(path, sql string) (rows [][]string, err error) {
	conn, err := sqlite3.Open(path)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for strings.TrimSpace(sql) != "" {
		var statement *sqlite3.Stmt
		if statement, sql, err = conn.Prepare(sql); err != nil {
			return nil, err
		} else if statement == nil {
			continue // only a comment
		}
		for statement.Step() {
			row := make([]string, statement.ColumnCount())
			for i := range row {
				if row[i] = null; statement.ColumnType(i) != sqlite3.NULL {
					row[i] = statement.ColumnText(i)
				}
			}
			rows = append(rows, row)
		}
		if err := statement.Close(); err != nil {
			return nil, err
		}
	}
	return rows, nil
}
