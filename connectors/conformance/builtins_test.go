package conformance

import "strings"

// builtin is a type of one database. docs/types.md must list just these.
type builtin struct {
	declared string
	class    class
	// values are SQL for edge values that every database holds.
	values []string
	// hard has values that some refuse, each with the initials of those that do:
	// p for PostgreSQL, m for MariaDB, y for MySQL and s for SQLite.
	hard map[string]string
	// only, if set, starts the names and versions of the servers that have the type.
	only string
}

// of takes values as SQL, between bars.
func of(declared string, c class, values string) builtin {
	return builtin{declared: declared, class: c, values: strings.Split(values, " | ")}
}

func (b builtin) refused(by, values string) builtin {
	if b.hard == nil {
		b.hard = map[string]string{}
	}
	for value := range strings.SplitSeq(values, " | ") {
		b.hard[value] = by
	}
	return b
}

func (b builtin) on(server string) builtin {
	b.only = server
	return b
}

const (
	awkwardText = `'' | ' padded ' | 'NULL' | '\N' | '\.' | '00501' | '1e5' | 'it''s "q", \ ;` + "\t\r\n" + `' | '🦦 水闸 é'`
	doubles     = "0 | 0.30000000000000004 | 1.7976931348623157e308 | -2.2250738585072014e-308 | 5e-324 | 9007199254740992"
	singles     = "0 | 0.1 | 16777215 | -3.4028234e38 | 1.17549435e-38"
	longs       = "-9223372036854775808 | 0 | 9007199254740993 | 9223372036854775807"
	days        = "'0001-01-01' | '1582-10-10' | '1969-12-31' | '2024-02-29' | '9999-12-31'"
	moments     = "'0001-01-01 00:00:00' | '1969-12-31 23:59:59.999999' | '2023-03-26 02:30:00' | '9999-12-31 23:59:59.999999'"
	documents   = `'{"b": 1.10,  "a": [9007199254740993, "é🦦\n"]}' | 'null' | '1.50' | '""'`
	uuids       = "'0f1e2d3c-4b5a-4978-8796-a5b4c3d2e1f0' | '00000000-0000-0000-0000-000000000000'"
	blobs       = "x'' | x'00' | x'5c4e0a0d09ff1a2722'"
	nines       = "99999999999999999999999999999999999.999999999999999999999999999999"
)

var builtins = map[string][]builtin{"postgres": postgresTypes, "mariadb": mysqlTypes, "sqlite": sqliteTypes}

var postgresTypes = []builtin{
	of("boolean", number, "true | false"),
	of("smallint", number, "-32768 | 32767"), of("integer", number, "-2147483648 | 2147483647"), of("bigint", number, longs),
	of("real", float, singles).refused("my", "'NaN' | '-Infinity'"),
	of("double precision", float, doubles).refused("my", "'NaN' | 'Infinity'").refused("ms", "'-0'"),
	of("numeric(12,2)", number, "0 | -0.01 | 9999999999.99").refused("my", "'NaN'"),
	of("numeric(70,35)", number, "-1e-35 | "+nines+"99999"),
	of("numeric", number, "0 | 1.50 | -"+nines).refused("my", "1e35 | 1e-31 | 'Infinity'"),
	of("numeric(3,-2)", text, "99900 | 0"),
	of("text", text, awkwardText), of("varchar(3)", text, "'' | '🦦🦦🦦' | 'a  '"), of("char(3)", text, "'' | 'é' | 'abc'"),
	of("bytea", bytes, `'' | '\x00' | '\x5c4e0a0d09ff1a2722'`),
	of("date", date, days).refused("my", "'4713-01-01 BC' | '0001-12-31 BC' | '10000-01-01' | 'infinity'"),
	of("time", clock, "'00:00:00' | '23:59:59.999999' | '24:00:00'"),
	of("timestamp", moment, moments).refused("my", "'-infinity' | '294246-12-31 23:59:59'"),
	of("timestamp(3)", moment, "'1969-12-31 23:59:59.999'"),
	of("timestamptz", moment, moments+" | '2023-10-29 02:30:00+02'").refused("my", "'infinity' | '0001-01-01 00:00:00+01'"),
	of("uuid", text, uuids+" | 'ffffffff-ffff-ffff-0fff-ffffffffffff'"),
	of("json", text, documents+` | '{"a": 1, "a": 2}'`), of("jsonb", text, documents),
	of("interval", text, "'1 mon -2 days 30:00:00.000001' | '0' | '-178000000 years'"), of("timetz", text, "'24:00:00-15:59'"),
	of("money", text, "'-92233720368547758.08' | 0"), of("bit(3)", text, "'001'"), of("varbit", text, "'' | '00101'"),
	of("inet", text, "'192.0.2.1' | '2001:db8::1/64'"), of("cidr", text, "'192.0.2.0/24'"),
	of("macaddr", text, "'08:00:2b:01:02:03'"), of("macaddr8", text, "'08:00:2b:01:02:03:04:05'"),
	of("point", text, "'(0.30000000000000004,NaN)'"), of("line", text, "'{1,-1,0}'"), of("lseg", text, "'[(0,0),(1,1)]'"),
	of("box", text, "'(1,1),(0,0)'"), of("path", text, "'[(0,0),(1,1)]' | '((0,0),(1,1))'"),
	of("polygon", text, "'((0,0),(1,1),(1,0))'"), of("circle", text, "'<(0,0),1e-300>'"),
	of("tsvector", text, `'a:1A ''it''''s'':2' | ''`), of("tsquery", text, "'a & !b <2> c:*'"), of("jsonpath", text, `'$.a[*] ? (@ > 1.10)'`),
	of("int4range", text, "'empty' | '(,5]'"), of("int8range", text, "'[-9223372036854775808,)'"), of("numrange", text, "'(0.10,1e20]'"),
	of("daterange", text, "'[2020-01-01,infinity]'"), of("tsrange", text, "'[2020-01-01,2020-01-02)'"), of("tstzrange", text, "'[2020-01-01 00:00+09,)'"),
	of("int4multirange", text, "'{}' | '{[1,3),[5,)}'"), of("int8multirange", text, "'{[1,3)}'"), of("nummultirange", text, "'{[1.0,3)}'"),
	of("datemultirange", text, "'{[2020-01-01,)}'"), of("tsmultirange", text, "'{[2020-01-01,)}'"), of("tstzmultirange", text, "'{[2020-01-01,)}'"),
	of("integer[]", text, "'{}' | '[0:1][1:2]={{1,NULL},{3,4}}'"), of("text[]", text, `ARRAY['a,b', 'NULL', NULL, '', '\"']`),
	of("name", text, "'é'"), of(`"char"`, text, "'a' | ''"), of("oid", text, "0 | 4294967295"),
	of("xid", text, "'4294967295'"), of("xid8", text, "'18446744073709551615'"), of("cid", text, "'7'"), of("tid", text, "'(1,2)'"),
	of("pg_lsn", text, "'FFFFFFFF/0'"), of("pg_snapshot", text, "'10:20:14'"), of("txid_snapshot", text, "'10:20:14'"),
	of("oidvector", text, "'1 2'"), of("int2vector", text, "'1 2'"), of("refcursor", text, "'a b'"), of("aclitem", text, "'postgres=r/postgres'"),
	of("regclass", text, "'pg_class'"), of("regtype", text, "'integer'"), of("regproc", text, "'now'"), of("regprocedure", text, "'abs(integer)'"),
	of("regoper", text, "'||/'"), of("regoperator", text, "'+(integer,integer)'"), of("regconfig", text, "'simple'"), of("regdictionary", text, "'simple'"),
	of("regnamespace", text, "'public'"), of("regrole", text, "'postgres'"), of("regcollation", text, `'"C"'`),
	of("xml", text, `'<a b="é">&lt; </a>' | 'text'`),
}

var mysqlTypes = []builtin{
	of("tinyint(1)", number, "0 | 7 | -128"), of("tinyint", number, "-128 | 127"), of("tinyint unsigned", number, "0 | 255"),
	of("smallint", number, "-32768 | 32767"), of("smallint unsigned", number, "65535"), of("year", number, "0 | 1901 | 2155"),
	of("mediumint", number, "-8388608 | 8388607"), of("mediumint unsigned", number, "16777215"),
	of("int", number, "-2147483648 | 2147483647"), of("int unsigned", number, "4294967295"), of("int(5) zerofill", number, "42"),
	of("bigint", number, longs), of("bigint unsigned", number, "0 | 9223372036854775808 | 18446744073709551615"),
	of("bit(1)", number, "0 | 1"), of("bit(64)", number, "0 | 23630 | 18446744073709551614"),
	of("float", float, singles), of("float(7,3)", float, "-9999.999 | 0.1"), of("double", float, doubles),
	of("decimal(12,2)", number, "0 | -0.01 | 9999999999.99"), of("decimal(65,30)", number, "-"+nines+" | 0.000000000000000000000000000001"),
	of("char(3)", text, "'' | ' é' | '🦦🦦🦦'"), of("varchar(3)", text, "'' | 'a  ' | '🦦🦦🦦'").refused("p", "x'610062'"),
	of("tinytext", text, awkwardText), of("text", text, awkwardText), of("mediumtext", text, "repeat('ж', 40000)"), of("longtext", text, awkwardText),
	of("text charset latin1", text, "'€5 – “œuf” é' | x'818d9d'"), of("text charset gbk", text, "'水闸' | x'955c'"), of("text charset utf16", text, "'🦦 é'"),
	of("enum('2','1','a, b')", text, "'1' | '2' | 'a, b'"), of("set('x','y')", text, "'' | 'x,y'"),
	of("binary(4)", bytes, "x'' | x'5c0a2000'"), of("varbinary(9)", bytes, blobs),
	of("tinyblob", bytes, blobs), of("blob", bytes, blobs), of("mediumblob", bytes, "repeat(x'ff00', 40000)"), of("longblob", bytes, blobs),
	of("date", date, days).refused("p", "'0000-00-00' | '2018-06-00'"),
	of("time", clock, "'-838:59:59' | '00:00:00' | '838:59:59'"), of("time(6)", clock, "'-00:00:00.000001' | '100:00:00.5'"),
	of("datetime", moment, "'0001-01-01' | '9999-12-31 23:59:59'").refused("p", "'0000-00-00 00:00:00'"), of("datetime(6)", moment, moments),
	of("timestamp", moment, "'1970-01-01 00:00:01' | '2038-01-19 03:14:07'").refused("p", "'0000-00-00 00:00:00'"),
	of("timestamp(6)", moment, "'2023-10-29 00:30:00.000001'"),
	of("json", text, documents),
	of("geometry", bytes, "ST_GeomFromText('POINT(1 2)', 4326)"), of("point", bytes, "point(0.1, -1e300)"),
	of("linestring", bytes, "ST_GeomFromText('LINESTRING(0 0,1 1)')"), of("polygon", bytes, "ST_GeomFromText('POLYGON((0 0,1 1,1 0,0 0))')"),
	of("multipoint", bytes, "ST_GeomFromText('MULTIPOINT(0 0,1 1)')"), of("multilinestring", bytes, "ST_GeomFromText('MULTILINESTRING((0 0,1 1))')"),
	of("multipolygon", bytes, "ST_GeomFromText('MULTIPOLYGON(((0 0,1 1,1 0,0 0)))')"),
	of("geometrycollection", bytes, "ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 2))')"),
	of("uuid", text, uuids).on("MariaDB"),
	of("inet4", text, "'0.0.0.0' | '192.0.2.1'").on("MariaDB"), of("inet6", text, "'::' | '::ffff:192.0.2.1' | '2001:db8::1'").on("MariaDB"),
	of("vector(2)", bytes, "string_to_vector('[0.1,-1e30]')").on("MySQL 9"),
}

var sqliteTypes = []builtin{
	of("BOOLEAN", number, "0 | 1"), of("TINYINT", number, "-128 | 255"), of("SMALLINT", number, "-32768 | 32767"),
	of("MEDIUMINT", number, "8388607"), of("INT", number, "-2147483648 | 2147483647").refused("", "7000000000123"),
	of("INTEGER", number, longs), of("BIGINT", number, longs), of("UNSIGNED BLOB", number, "0 | '18446744073709551615'"),
	of("FLOAT(24)", float, "0.5 | 16777215").refused("", "0.1"), of("REAL", float, doubles).refused("my", "9e999 | 'NaN'"),
	of("FLOAT", float, "1700000000.123456"), of("DOUBLE", float, doubles),
	of("DECIMAL(12,2)", number, "0 | -0.01 | 9999999999.99").refused("", "0.125"), of("NUMERIC", number, "8.75 | 9223372036854775807"),
	of("DECIMAL TEXT(65,30)", number, "'-"+nines+"'"), of("DECIMAL TEXT", number, "'1.50' | '-"+nines+"'"),
	of("TEXT", text, awkwardText).refused("p", "char(97, 0, 98)").refused("pmy", "CAST(x'e9' AS TEXT)"), of("CLOB", text, awkwardText),
	of("VARCHAR(3)", text, "'' | 'a  ' | '🦦🦦🦦'").refused("", "'longer'"), of("CHAR(3)", text, "'' | 'a  '"),
	of("BLOB", bytes, blobs), of("BLOB(9)", bytes, blobs),
	of("DATE", date, days).refused("p", "'0000-00-00'").refused("", "'2023-02-30'"),
	of("TIME", clock, "'00:00:00' | '23:59:59.999999'").refused("p", "'25:00:00'"),
	of("DATETIME", moment, moments), of("DATETIME(3)", moment, "'2020-01-01 00:00:00.250'"), of("TIMESTAMP", moment, moments),
	of("TIMESTAMPTZ", moment, "'1931-05-06 05:08:09.000001+00:00' | '2141-01-01 00:00:00+00:00'"),
	of("UUID", text, uuids), of("JSON TEXT", text, documents), of("JSON", text, `'{"a": 1.10}' | 'null'`),
}
