package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/connectors"
)

// These are for a server that is set to refuse a table without a primary key.
const (
	errorNeedsKey = 3750
	hiddenKey     = connectors.OwnPrefix + "row BIGINT UNSIGNED INVISIBLE AUTO_INCREMENT PRIMARY KEY"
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

// alter also restates the long defaults of FLOAT columns, which any ALTER rounds to six digits.
func (p *tablePlan) alter(table string, parts ...part) string {
	for i, c := range p.Columns {
		if p.types[i].name == "float" && c.Default != nil && len(c.Default.SQL) > 6 && constantSyntax.MatchString(c.Default.SQL) {
			parts = append(slices.Clip(parts), part{sql: "ALTER " + quote(c.Name) + " SET DEFAULT " + c.Default.SQL})
		}
	}
	return alter(table, parts...)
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
