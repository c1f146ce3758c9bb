// Package sqlite reads and loads SQLite database files.
package sqlite

import (
	"path/filepath"

	"github.com/penstock/penstock/connectors"
)

// system is the scheme, and the System of a column's Native type.
const system = connectors.SQLite

// Driver opens SQLite files.
var Driver = connectors.Driver{
	Schemes:    []string{system},
	System:     system,
	Cost:       connectors.Cost{Read: 0.8, Load: 1.7},
	OpenSource: openSource,
	OpenTarget: openTarget,
}

// filePath returns an endpoint's path made absolute, which leaves it none of
// the special meanings of names such as :memory:.
func filePath(at connectors.Endpoint) (string, error) {
	if at.Root != nil {
		return "", connectors.Usagef("%s is a SQLite database, which cannot be opened through an exposed folder; "+
			"expose the database file itself, as in --expose NAME=sqlite:PATH", at)
	}
	if at.Path == "" {
		return "", connectors.Usagef("sqlite: needs the path of a file, as in sqlite:shop.data")
	}
	if err := at.CheckOptions(); err != nil {
		return "", err
	}
	return filepath.Abs(at.Path)
}
