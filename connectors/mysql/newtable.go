package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

const (
	// These are for a server that is set to refuse a table without a primary key.
	errorNeedsKey = 3750
	hiddenKey     = connectors.OwnPrefix + "row BIGINT UNSIGNED INVISIBLE AUTO_INCREMENT PRIMARY KEY"
)

var (
	constantSyntax  = regexp.MustCompile(`(?s)^(?:-?\d[\d.]*(?:e[-+]?\d+)?|X?` + memberSyntax + `)$`)
	nowSyntax       = regexp.MustCompile(`(?i)^current_timestamp(\(\d?\))?$`)
	attributeSyntax = regexp.MustCompile(`ON UPDATE CURRENT_TIMESTAMP(?:\(\d?\))?|INVISIBLE|SRID \d{1,10}`)
)

// part is a clause of DDL that a table can do without, and the user's name for it.
type part struct{ what, sql string }

func alter(table string, parts ...part) string {
	clauses := make([]string, len(parts))
	for i, p := range parts {
		clauses[i] = p.sql
	}
	return "ALTER TABLE " + table + " " + strings.Join(clauses, ", ")
}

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

// make creates the table. The server alone knows all its limits, so it is asked
// until it agrees: first for all at once, and then for each default and check.
func (p *tablePlan) make(ctx context.Context, c *conn, table string) error {
	for count, full := 1, true; ; {
		switch err := c.exec(ctx, p.create(table, full)); {
		case err == nil && full:
			return nil
		case err == nil:
			_, err = c.addEach(ctx, table, p.extras(), p.Load)
			return err
		case refused(err, protocol.ER_TOO_BIG_ROWSIZE, protocol.ER_TOO_BIG_FIELDLENGTH):
			pageCost := int64(0)
			if refused(err, protocol.ER_TOO_BIG_ROWSIZE) && !strings.Contains(err.Error(), "65535") {
				pageCost = pointerBytes
			}
			if !moveOffRow(p.types, p.keyed, count, pageCost) {
				return fmt.Errorf("it has too many columns for an InnoDB row; copy fewer, or make the table yourself: %w", err)
			}
			count *= 2
		case refused(err, errorNeedsKey, protocol.ER_REQUIRES_PRIMARY_KEY) && p.numbered < 0 && !slices.Contains(p.keys, hiddenKey):
			p.keys = append(p.keys, hiddenKey)
			p.Note("it has an invisible column as its primary key, since the server requires one")
		case refused(err, errorNeedsKey, protocol.ER_REQUIRES_PRIMARY_KEY):
			return fmt.Errorf("the server requires a primary key; name one with --primary-key: %w", err)
		case refused(err, protocol.ER_DUP_FIELDNAME):
			return fmt.Errorf("%w; names that differ only in case are equal here, so give one another with --rename", err)
		case refused(err) && !denied(err) && full:
			full = false
		default:
			return err
		}
	}
}

// extras are what a table that was not made in full lacks.
func (p *tablePlan) extras() (parts []part) {
	for i, c := range p.Columns {
		if full := p.definition(i, true); full != p.definition(i, false) {
			parts = append(parts, part{"the default or attribute of column " + c.Name, "MODIFY " + full})
		}
	}
	for _, check := range p.checks {
		parts = append(parts, part{"check " + check.Name, "ADD " + checkClause(check)})
	}
	return parts
}

// addEach adds parts to an empty table, and notes those that the server will not have.
func (c *conn) addEach(ctx context.Context, table string, parts []part, load *connectors.Load) (added []part, err error) {
	for _, p := range parts {
		switch err := c.exec(ctx, alter(table, p)); {
		case err == nil:
			added = append(added, p)
		case !refused(err) || denied(err) || refused(err, protocol.ER_LOCK_WAIT_TIMEOUT, protocol.ER_LOCK_DEADLOCK, protocol.ER_QUERY_INTERRUPTED):
			return nil, err
		default:
			load.Note("%s was left out, since the server refuses it: %v", p.what, err)
		}
	}
	return added, nil
}
