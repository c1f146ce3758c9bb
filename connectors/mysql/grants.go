package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/sqlexpr"
)

// grant is a line of SHOW GRANTS, which has those of the session's roles too.
type grant struct {
	privileges []string
	// schema is * or a pattern, and table is * or a name.
	schema, table string
	revoked       bool
}

type grants []grant

func (c *conn) listGrants(ctx context.Context) (all grants, err error) {
	rows, err := c.query(ctx, "SHOW GRANTS")
	if refused(err) { // a server that checks none
		return grants{{privileges: []string{"ALL PRIVILEGES"}, schema: "*", table: "*"}}, nil
	}
	for _, row := range rows {
		if g, ok := parseGrant(row[0]); ok {
			all = append(all, g)
		}
	}
	return all, err
}

func parseGrant(line string) (g grant, ok bool) {
	tokens, _ := sqlexpr.Tokens(system, line)
	all, _ := phrases(tokens)
	list, object := cutAt(all, "ON")
	if len(list) < 2 || len(object) < 3 || !object[1].Is(".") {
		return g, false
	}
	g = grant{schema: object[0].Text, table: object[2].Text, revoked: list[0].Is("REVOKE")}
	for list = list[1:]; len(list) > 0; {
		var privilege []phrase
		privilege, list = cutAt(list, ",")
		privilege, _ = cutAt(privilege, "(") // one on some columns may well do
		g.privileges = append(g.privileges, spelled(line, privilege))
	}
	return g, true
}

var wildcards = strings.NewReplacer(`\\_`, "_", `\\%`, "%", "_", ".", "%", ".*")

func (g grant) covers(name connectors.TableName) bool {
	if g.table != "*" {
		return g.schema == name.Schema && g.table == name.Name
	}
	matches, _ := regexp.MatchString("(?s)^"+wildcards.Replace(regexp.QuoteMeta(g.schema))+"$", name.Schema)
	return matches || g.schema == "*"
}

// lacks returns those of the privileges that the user does not have on a table or,
// for a name without one, on a whole database.
func (all grants) lacks(name connectors.TableName, privileges ...string) []string {
	held := map[string]bool{}
	for _, g := range all {
		if !g.covers(name) {
			continue
		}
		for _, p := range privileges {
			if slices.Contains(g.privileges, p) || slices.Contains(g.privileges, "ALL PRIVILEGES") {
				held[p] = !g.revoked
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(privileges), func(p string) bool { return held[p] })
}
