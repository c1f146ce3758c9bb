package sqlexpr

import (
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

const pg, my, lite = connectors.Postgres, connectors.MySQL, connectors.SQLite

func mustType(name string) codec.Type {
	t, err := codec.ParseType(name)
	if err != nil {
		panic(err)
	}
	return t
}

var testColumns = func() (columns []Column) {
	for _, c := range []string{
		"n integer", "m integer", "d decimal(6,2)", "f real", "s varchar(9)", "ok boolean", "day date", "wall timestamp",
		"at timestamptz", "u uuid", "wide decimal", "raw bytes", "doc json",
	} {
		name, typeName, _ := strings.Cut(c, " ")
		columns = append(columns, Column{From: name, To: name, Type: mustType(typeName)})
	}
	return append(columns,
		Column{From: "Old", To: "a\"b`c", Type: intType},
		Column{From: "big", To: "big", Type: codec.Type{Kind: codec.Int, Bits: 64, Unsigned: true}},
		Column{From: "span", To: "span", Type: textType, Native: connectors.Native{System: pg, Type: "int4range"}})
}()

// example wants that SQL or, after a "!", an error with those words.
type example struct{ from, to, sql, want string }

func (e example) check(t *testing.T, got string, err error) {
	t.Helper()
	if words, refused := strings.CutPrefix(e.want, "!"); refused != (err != nil) || refused && !strings.Contains(err.Error(), words) || !refused && got != e.want {
		t.Errorf("%.80s from %s to %s gives %q and %v; want %s", e.sql, e.from, e.to, got, err, e.want)
	}
}

var translations = []example{
	{pg, my, `("Old" > 0)`, "(`a\"b``c` > 0)"},
	{lite, pg, `[OLD] == 1 -- why`, "(\"a\"\"b`c\" = 1)"},
	{my, my, "`s` in (_utf8mb4'a\\\\',_latin1'b\\'')", "(`s` IN ('a\\\\', 'b'''))"},
	{pg, pg, `(span = '[1,2)'::int4range)`, `("span" = '[1,2)')`},
	{pg, pg, `lower((s)::text)`, `lower("s"::text)`},
	{pg, lite, `(span IS NOT NULL)`, `(NOT ("span" IS NULL))`},
	{pg, lite, `(raw <> '\x00ff'::bytea)`, `("raw" <> X'00ff')`},
	{pg, my, `(wide > (0)::numeric)`, "(`wide` > 0)"},
	{lite, lite, `n - -1`, `("n" - -1)`},

	{pg, my, `old > 0`, "!not a column"},
	{lite, pg, `s = "a"`, "!not a column"},
	{my, pg, "`s` = 'a'", "!collation"},
	{my, pg, "lcase(`s`) like 'a%'", "!collation"},
	{my, pg, "length(`s`) < 5", "!character set"},
	{my, pg, "`at` > '2020-01-01'", "!time zone"},
	{my, pg, "`big` - 1 > 0", "!unsigned"},
	{my, lite, "`big` > 1", "!kept as text"},
	{pg, my, `lower(span) IS NULL`, "!another way"},
	{pg, my, `s < 'b'::text`, "!order"},
	{pg, my, `n / 2 = 1`, `!"/"`},
	{pg, my, `(d)::integer = 1`, "!::integer"},
	{pg, my, `n = (1.5)::integer`, "!rounded"},
	{pg, my, `s = 'abc'::character varying(2)`, "!too long"},
	{pg, my, `s = 'a'::citext`, "!::citext"},
	{pg, my, `wide * wide > 0`, "!round"},
	{pg, my, `wall < now()`, `!"now"`},
	{pg, my, `wall < at`, "!mixes types"},
	{pg, my, `day + 1 > day`, "!type"},
	{pg, my, `n = ANY ('{1}'::integer[])`, "!array"},
	{pg, lite, `wide > 0`, "!kept as text"},
	{pg, lite, `d * 3 = 0.9`, "!round"},
	{pg, lite, `d > 0.1234567890123456789`, "!round"},
	{pg, lite, `lower(s)`, "!ASCII"},
	{pg, lite, `s ~~ 'a%'`, "!letter case"},
	{lite, pg, `wall > '2020-01-01'`, "!compared as text"},
	{lite, pg, `s > 5`, "!type"},
	{lite, pg, `n = m < 1`, `!"<"`},
	{lite, lite, `n > 0); DROP TABLE t; --`, `!")"`},
	{pg, pg, `(SELECT 1) = n`, `!"SELECT"`},
	{pg, pg, `pg_sleep(n) IS NULL`, "!pg_sleep"},
	{pg, pg, `public.lower(s)`, "!source's own"},
	{my, my, "s = 'a\\0'", "!NUL"},
	{"oracle", pg, "n > 0", "!dialect"},
	{pg, pg, strings.Repeat("(", 9000), "!deeply"},
	{pg, pg, strings.Repeat("- ", 9000), "!deeply"},
	{pg, pg, strings.Repeat("NOT ", 7000), "!deeply"},
	{pg, pg, "n" + strings.Repeat("+n", 9000), "!deeply"},
	{pg, pg, strings.Repeat("ok OR ", 9000), "!too long"},
}

func TestTranslate(t *testing.T) {
	for _, e := range translations {
		got, err := Translate(connectors.Expr{System: e.from, SQL: e.sql}, e.to, testColumns)
		e.check(t, got, err)
	}
}

func TestDefault(t *testing.T) {
	for typeName, examples := range map[string][]example{
		"varchar(3)": {
			{pg, my, "NULL::character varying", ""}, {pg, my, "'G'::public.rating", "'G'"}, {pg, lite, "'a'::bpchar", "'a  '"},
			{pg, my, "ARRAY[]::text[]", "'{}'"}, {pg, my, "'{}'::text[]", "'{}'"}, {lite, pg, `"abc"`, "'abc'"}, {my, pg, `'\\'`, `E'\\'`},
			{lite, pg, "'abcd'", "!too long"}, {pg, my, "CURRENT_USER", "!neither"}, {my, pg, "uuid()", "!UUID"},
		},
		"smallint": {
			{my, pg, "b'101'", "5"}, {my, pg, "NULL", ""}, {lite, pg, "70000", "!out of range"}, {lite, pg, "''", "!not a number"},
			{pg, my, "nextval('s'::regclass)", "!nextval"}, {pg, my, "(1 + 2)", "!neither"}, {lite, pg, "CURRENT_DATE", "!current time"},
		},
		"decimal":      {{pg, lite, "1.50", "'1.50'"}, {pg, my, "1e-40", "!rounded"}, {pg, my, "'NaN'::numeric", "!not a number"}},
		"decimal(5,2)": {{pg, my, "1.234", "!rounded"}},
		"bytes":        {{my, pg, "0x6162", `E'\\x6162'`}, {my, lite, "'ab'", "X'6162'"}},
		"date":         {{my, pg, "'0000-00-00'", "!calendar"}, {pg, my, "'infinity'::date", "!not a date"}},
		"timestamptz(3)": {
			{my, my, "current_timestamp(3)", "CURRENT_TIMESTAMP(3)"}, {pg, my, "now()", "utc_timestamp(3)"},
			{pg, my, "timezone('utc'::text, now())", "!time zone"}, {pg, my, "'2020-01-01'::date", "!time zone"},
			{lite, pg, "datetime('now', '+1 day')", "!datetime"}, {pg, my, "(now() + '1 day'::interval)", "!neither"},
		},
	} {
		for _, e := range examples {
			got, err := Default(connectors.Expr{System: e.from, SQL: e.sql}, e.to, mustType(typeName))
			e.check(t, got, err)
		}
	}
}

func TestTokens(t *testing.T) {
	for _, test := range []struct {
		system, sql string
		want        []Token
	}{
		{lite, "[a b]/*,*/`c``` 'd\\'x'0a' /* open", []Token{{Quoted, "a b", 0, 5}, {Quoted, "c`", 10, 15}, {String, `d\`, 16, 20}, {Blob, "\n", 20, 25}}},
		{my, "1--2 \"a\\n\" # c", []Token{{Number, "1", 0, 1}, {Symbol, "-", 1, 2}, {Symbol, "-", 2, 3}, {Number, "2", 3, 4}, {String, "a\n", 5, 10}}},
		{pg, "é$!~~/* /* */ */.5e-1::E'\\\\'", []Token{{Word, "é$", 0, 3}, {Symbol, "!~~", 3, 6}, {Number, ".5e-1", 17, 22}, {Symbol, "::", 22, 24}, {String, `\`, 24, 29}}},
		{pg, `E'\101'`, nil}, {my, `'a\'`, nil}, {lite, "x'1'", nil}, {lite, "[a", nil}, {pg, "/* /* */", nil},
	} {
		if got, err := Tokens(test.system, test.sql); !slices.Equal(got, test.want) || (err != nil) != (test.want == nil) {
			t.Errorf("%s gives %v and %v", test.sql, got, err)
		}
	}
}

// Whatever comes in, a result has balanced parentheses, no comment, and only words that this package wrote.
func FuzzResultIsOnlyAnExpression(f *testing.F) {
	systems := []string{pg, my, lite}
	for i, e := range translations {
		f.Add(e.sql[:min(len(e.sql), 200)], uint8(slices.Index(systems, e.from)), uint8(i), uint8(i))
	}
	f.Add("((s)::text = ANY ((ARRAY['a'::character varying])::text[])) AND n NOT BETWEEN 1 AND coalesce(m, 2)", uint8(0), uint8(1), uint8(0))
	f.Add("(now() AT TIME ZONE 'utc'::text)::timestamp(3) without time zone", uint8(0), uint8(2), uint8(7))
	words := strings.Fields("and or not is null true false in between like coalesce abs lower upper trim ltrim rtrim length char_length octet_length " +
		"integer bigint numeric text varchar double precision now at time zone date localtime localtimestamp current_date current_timestamp curdate " +
		"curtime utc_timestamp utc_date utc_time strftime to_char uuid gen_random_uuid concat hex substr ascii random random_bytes randomblob")
	f.Fuzz(func(t *testing.T, sql string, from, to, column uint8) {
		e, target := connectors.Expr{System: systems[from%3], SQL: sql}, systems[to%3]
		check, checkErr := Translate(e, target, testColumns)
		value, valueErr := Default(e, target, testColumns[int(column)%len(testColumns)].Type)
		for result, err := range map[string]error{check: checkErr, value: valueErr} {
			if err != nil {
				continue
			}
			tokens, err := Tokens(target, result)
			depth, end := 0, 0
			for _, token := range tokens {
				depth += map[Token]int{{Symbol, "(", token.Start, token.End}: 1, {Symbol, ")", token.Start, token.End}: -1}[token]
				if depth < 0 || token.Is(";") || strings.Trim(result[end:token.Start], " ") != "" || token.Kind == Word && !slices.ContainsFunc(words, token.Is) {
					t.Fatalf("%q gives %q, with %q", sql, result, token.Text)
				}
				end = token.End
			}
			if err != nil || depth != 0 || end != len(result) || strings.Contains(result, "\x00") {
				t.Fatalf("%q gives %q: %v", sql, result, err)
			}
		}
	})
}
