package mysql

import (
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors"
)

func TestGrantsCoverWhatTheyName(t *testing.T) {
	var all grants
	for _, line := range []string{
		"GRANT SELECT, DROP ON *.* TO `u`@`%`", "REVOKE DROP ON `a_b`.* FROM `u`@`%`", "GRANT `role` TO `u`@`%`", "GRANT EXECUTE ON PROCEDURE `a_b`.`t` TO u",
		"GRANT CREATE TEMPORARY TABLES ON `a\\_%`.* TO u", "GRANT UPDATE (`x`, `y`), INSERT ON `a_b`.`t` TO u",
	} {
		if g, ok := parseGrant(line); ok {
			all = append(all, g)
		}
	}
	asked := []string{"SELECT", "DROP", "CREATE TEMPORARY TABLES", "CREATE", "UPDATE", "INSERT"}
	wantEqual(t, all.lacks(connectors.TableName{Schema: "a_b", Name: "t"}, asked...), []string{"DROP", "CREATE"})
	wantEqual(t, all.lacks(connectors.TableName{Schema: "abc"}, asked...), asked[2:])
}

func TestMySQLsExpressionsAreRestored(t *testing.T) {
	r := &relation{}
	wantEqual(t, r.storedExpression(`concat(_utf8mb4\'Ã©\\\'\\\\\',_latin1\'a\',_binary\'b\')`, "checks", "c"), `concat('é\'\\','a',_binary'b')`)
	wantEqual(t, r.storedExpression(`_latin1\'é\'`, "checks", "c"), "")
	wantEqual(t, len(r.lost), 1)
}

func FuzzServerAndUserSQL(f *testing.F) {
	f.Add("CREATE TABLE `t` (`a` text DEFAULT 'x' CHECK (json_valid(`a`)), FULLTEXT KEY `k` (`a`) WITH PARSER `p`, CONSTRAINT `c` CHECK (`a` > 0),\n" +
		"CONSTRAINT `f` FOREIGN KEY (`a`) REFERENCES `d`.`p` (`b`) ON DELETE SET NULL ON UPDATE NO ACTION)")
	f.Add("GRANT SELECT (`a`), INSERT ON `d\\_%`.* TO u; -- end")
	f.Fuzz(func(t *testing.T, sql string) {
		r := &relation{columns: []column{{name: "a", columnType: columnType{name: "longtext"}}}}
		r.readDefinition(sql, len(sql)%2 == 0)
		if g, ok := parseGrant(sql); ok {
			g.covers(connectors.TableName{Schema: "d"})
		}
		if enclosed, err := enclose("--where", sql); err == nil {
			if again, err := enclose("--where", enclosed); err != nil || !strings.Contains(again, enclosed) {
				t.Errorf("%q became %q, and then %q: %v", sql, enclosed, again, err)
			}
		}
	})
}
