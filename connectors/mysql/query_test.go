package mysql_test

import (
	"path/filepath"
	"testing"

	"github.com/penstock/penstock/connectors/mysql"
)

func TestAQueryKeepsTypesAndOrder(t *testing.T) {
	p := within(t, `CREATE TABLE t (id bigint unsigned, price decimal(6,2), seen datetime(3), word varchar(5) charset cp1250, flags bit(9), raw blob, f float, e enum('x'));
		INSERT INTO t VALUES (18446744073709551615, -9999.99, '2020-01-02 03:04:05.678', 'ž;', 257, 0xFF, 0.1, 'x'), (1, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`, "")
	p.Query, p.Into, p.Limit = "WITH c AS (SELECT * FROM t) SELECT c.*, NULL nothing, 1 / 3 third, ';' `into` FROM c ORDER BY id DESC; -- the end", "q", new(int64(1))
	p.Must(p.Job)
	mysql.WantRows(t, p.to, "SELECT id, price, seen, word, flags + 0, HEX(raw), f, e, nothing, third, `into` FROM q",
		"18446744073709551615|-9999.99|2020-01-02 03:04:05.678|ž;|257|FF|0.1|x|NULL|0.3333|;")
	mysql.WantRows(t, p.to, "SELECT COLUMN_TYPE FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND ORDINAL_POSITION IN (2, 3, 4) "+
		"ORDER BY ORDINAL_POSITION", "decimal(6,2)\ndatetime(3)\nvarchar(5)")
}

func TestWhereLimitAndColumns(t *testing.T) {
	p := within(t, "CREATE TABLE t (id int PRIMARY KEY, a int, b int, KEY (a)); INSERT INTO t SELECT n, -n, n % 3 FROM "+mysql.Numbers(30), "")
	p.Where, p.Columns, p.Limit = "b = 1 OR id = 2; # why", []string{"a", "b"}, new(int64(3))
	p.Must(p.Job)
	mysql.WantRows(t, p.to, "SELECT * FROM t ORDER BY a DESC", "-1|1\n-2|2\n-4|1")
}

func TestTheUsersSQLCannotWrite(t *testing.T) {
	p := within(t, `CREATE TABLE t (id int); CREATE TABLE plain (id int) ENGINE = MyISAM; INSERT INTO t VALUES (1);
		CREATE FUNCTION bump() RETURNS int BEGIN INSERT INTO plain VALUES (1); RETURN 1; END`, "")
	outfile := " INTO OUTFILE '" + filepath.Join(t.TempDir(), "out") + "'"
	for query, exit := range map[string]int{
		"SELECT 1 a; DELETE FROM t": 2, "SELECT 1 a" + outfile: 2, "SELECT 1 a) x" + outfile + " #": 2, "SELECT 1 a /*!" + outfile + " */": 2, "; -- nothing": 2,
		"DELETE FROM t RETURNING id": 1, "OPTIMIZE TABLE t": 1, "SELECT bump() a": 1,
	} {
		job := p.Job
		job.Query, job.Into = query, "q"
		p.Refused(job, exit)
	}
	p.Tables = []string{"t"}
	for where, exit := range map[string]int{"TRUE)" + outfile + " -- (": 2, "TRUE; DELETE FROM t": 2, "bump()": 1, "no_such_column": 1} {
		p.Where = where
		p.Refused(p.Job, exit)
	}
	mysql.WantRows(t, p.from, "SELECT * FROM t; SELECT * FROM plain", "1")
	mysql.WantRows(t, p.to, "SHOW TABLES", "")
}

func TestTextThatUnicodeCannotHold(t *testing.T) {
	const source = "CREATE TABLE t (id int PRIMARY KEY, n int, v varchar(9) charset cp1250); INSERT INTO t VALUES (1, NULL, _cp1250 X'3F9E81217121'), (2, 2, 'ž?')"
	p := within(t, source, "CREATE TABLE t (id int PRIMARY KEY, n int, v varchar(9))")
	p.Fix = []string{"invalid-utf8=replace"}
	p.Must(p.Job)
	mysql.WantRows(t, p.to, "SELECT v FROM t ORDER BY id", "?ž\ufffd!q!\nž?")
	p = within(t, source, "")
	p.MaxRejects = 1
	p.Must(p.Job)
	mysql.WantRows(t, p.to, "SELECT * FROM t", "2|2|ž?")
	mysql.WantEqual(t, p.Rejects()[0].Values, map[string]any{"id": "1", "n": nil, "v": map[string]string{"hex": "3f9e81217121"}})
}

func TestEveryCharacterSetStaysItself(t *testing.T) {
	p := within(t, "DO 0", "")
	var columns, values, same string
	for _, row := range p.from.Query("SHOW CHARACTER SET") {
		name := "`" + row[0] + "`"
		columns, values = columns+", "+name+" varchar(20) CHARSET "+name, values+", CONVERT('aéжα水ｱאก🦦' USING "+name+")"
		same += ", HEX(" + name + "), COLLATION(" + name + ")"
	}
	p.from.Exec("SET sql_mode = ''; CREATE TABLE t (high varchar(9) CHARSET latin1" + columns + "); INSERT INTO t VALUES (_latin1 X'80818D8F909D'" + values + ")")
	p.Mode = "replace"
	for _, p.Method = range mysql.MethodsOf(t, p.to) {
		p.Must(p.Job)
		mysql.WantEqual(t, p.to.Query("SELECT HEX(high)"+same+" FROM t"), p.from.Query("SELECT HEX(high)"+same+" FROM t"))
	}
	back := p.Add("back")
	p.Targets, p.Method = []string{"mem://back"}, ""
	p.Must(p.Job)
	mysql.WantEqual(t, back.Table("t").Rows[0][0], "€\u0081\u008d\u008f\u0090\u009d")
}
