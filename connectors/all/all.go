// Package all lists the connectors that the penstock command has.
package all

import (
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/file"
	"github.com/penstock/penstock/connectors/gen"
	"github.com/penstock/penstock/connectors/mysql"
	"github.com/penstock/penstock/connectors/null"
	"github.com/penstock/penstock/connectors/postgres"
	"github.com/penstock/penstock/connectors/sqlite"
)

// Drivers has the driver of every system.
var Drivers = connectors.Drivers{postgres.Driver, mysql.Driver, sqlite.Driver, file.Driver, gen.Driver, null.Driver}
