package mysql

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

var (
	constantSyntax  = regexp.MustCompile(`(?s)^(?:-?\d[\d.]*(?:e[-+]?\d+)?|X?` + memberSyntax + `)$`)
	nowSyntax       = regexp.MustCompile(`(?i)^current_timestamp(\(\d?\))?$`)
	attributeSyntax = regexp.MustCompile(`ON UPDATE CURRENT_TIMESTAMP(?:\(\d?\))?|INVISIBLE|SRID \d{1,10}`)
)

// tablePlan is a table that is to be made.
type tablePlan struct {
	*connectors.Load
	server
	types []columnType
	// keyed are the columns that must stay short enough for a key.
	keyed []int
	// numbered is the AUTO_INCREMENT column, or -1.
	numbered int
	// keys are made with the table, as checks are, and indexes after its load.
	keys    []string
	checks  []connectors.Check
	indexes []part
	// hashed are the unique keys of which the server knows only hashes.
	hashed []connectors.Index
}

func (p *tablePlan) columnIndex(name string) int {
	return slices.IndexFunc(p.Columns, func(c connectors.Column) bool { return c.Name == name })
}

func (p *tablePlan) notNull(i int) bool {
	return p.Columns[i].NotNull || slices.Contains(p.PrimaryKey, i)
}

// layout is the columns that the table will have.
func (p *tablePlan) layout() *relation {
	r := &relation{checks: p.checks}
	for i, c := range p.Columns {
		r.columns = append(r.columns, column{name: c.Name, columnType: p.types[i], notNull: p.notNull(i)})
	}
	return r
}

// planNumbering picks the one column that a table can number.
func (p *tablePlan) planNumbering() {
	p.numbered = -1
	for i, c := range p.Columns {
		switch id := c.Identity; {
		case id == nil:
		case p.numbered >= 0 || !p.notNull(i) || id.Step < 0 || !strings.HasSuffix(p.types[i].name, "int"):
			p.Note("column %s does not number new rows, since AUTO_INCREMENT is for one NOT NULL integer that counts up", c.Name)
		default:
			if p.numbered = i; id.Step > 1 || id.Always {
				p.Note("column %s is a plain AUTO_INCREMENT, which counts by 1 and takes numbers from an INSERT too", c.Name)
			}
		}
	}
}

// planChecks takes a function that returns a free name for each.
func (p *tablePlan) planChecks(name func(wish, otherwise string) string) {
	for i, check := range p.Checks {
		if check.NotValid {
			p.Note("check %s was left out, since the source's rows need not meet it", check.Name)
			continue
		}
		check.Name = name(check.Name, fmt.Sprint(p.Name.Name, "_chk_", i+1))
		p.checks = append(p.checks, check)
	}
}

// planComments drops those that the server would refuse or change.
func (p *tablePlan) planComments() {
	fit := func(comment *string, most int, owner string) {
		if utf8.RuneCountInString(*comment) > most || !inFirstPlane(*comment) {
			*comment = ""
			p.Note("the comment on %s was left out, since it has over %d characters, or one of four bytes", owner, most)
		}
	}
	fit(&p.Comment, 2048, "it")
	p.Columns = slices.Clone(p.Columns)
	for i, c := range p.Columns {
		fit(&p.Columns[i].Comment, 1024, "column "+c.Name)
	}
}

// definition spells a column: in full, or without what the server might refuse.
func (p *tablePlan) definition(i int, full bool) string {
	c := p.Columns[i]
	words := []string{quote(c.Name), p.types[i].String()}
	if p.notNull(i) {
		words = append(words, "NOT NULL")
	}
	if i == p.numbered {
		words = append(words, "AUTO_INCREMENT")
	} else if full && c.Default != nil {
		words = append(words, "DEFAULT", p.initial(c.Default.SQL, p.types[i]))
	}
	if full && c.Native.System == system {
		words = append(words, attributeSyntax.FindAllString(c.Native.Detail, -1)...)
	}
	if c.Comment != "" {
		words = append(words, "COMMENT", literal(c.Comment))
	}
	return strings.Join(words, " ")
}

// initial spells a default. To MySQL one in brackets is an expression, as that of a
// large object must be, and as others had better not be.
func (p *tablePlan) initial(sql string, t columnType) string {
	now := nowSyntax.FindStringSubmatch(sql)
	isNow := now != nil && int(number(strings.Trim(now[1], "()"))) == t.length() && (t.family().kind == codec.Timestamp || t.name == "timestamp")
	if isNow || constantSyntax.MatchString(sql) && t.family().lobBytes == 0 {
		return sql
	}
	return "(" + sql + ")"
}

func checkClause(check connectors.Check) string {
	return "CONSTRAINT " + quote(check.Name) + " CHECK (" + check.Expr.SQL + ")"
}

func (p *tablePlan) create(table string, full bool) string {
	var items []string
	for i := range p.Columns {
		items = append(items, p.definition(i, full))
	}
	if len(p.PrimaryKey) > 0 {
		items = append(items, "PRIMARY KEY ("+strings.Join(p.KeyNames(quote), ", ")+")")
	}
	if items = append(items, p.keys...); full {
		for _, check := range p.checks {
			items = append(items, checkClause(check))
		}
	}
	sql := "CREATE TABLE " + table + " (" + strings.Join(items, ", ") + ") ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4"
	if p.numbered >= 0 && p.Columns[p.numbered].Identity.Next > 1 {
		sql += fmt.Sprint(" AUTO_INCREMENT = ", p.Columns[p.numbered].Identity.Next)
	}
	if p.Comment != "" {
		sql += " COMMENT " + literal(p.Comment)
	}
	return sql
}
