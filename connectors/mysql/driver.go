// Package mysql reads and loads MySQL and MariaDB.
//
// The go-mysql library logs in. Past that the package speaks the protocol
// itself, because no Go driver lends binary rows without copying them, streams
// LOAD DATA from memory as well, or has MariaDB's array binding.
package mysql

import (
	"strings"

	"github.com/penstock/penstock/connectors"
)

const (
	methodBulk     = "bulk"
	methodLoadData = "load-data"
	methodInsert   = "insert"

	// system is the Native.System of both servers.
	system = connectors.MySQL
)

// Driver serves mysql:// and mariadb://. Either scheme suits either server.
var Driver = connectors.Driver{
	Schemes:    []string{"mysql", "mariadb"},
	System:     system,
	Cost:       connectors.Cost{Read: 0.55, Load: 2.4},
	Methods:    []string{methodBulk, methodLoadData, methodInsert},
	OpenSource: openSource,
	OpenTarget: openTarget,
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// qualified quotes a name whose Schema is set.
func qualified(name connectors.TableName) string { return quote(name.Schema) + "." + quote(name.Name) }

var literalEscapes = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\0`, "\n", `\n`, "\r", `\r`)

// literal quotes text, under the sql_mode that every session sets.
func literal(text string) string { return "'" + literalEscapes.Replace(text) + "'" }
