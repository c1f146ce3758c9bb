// Package connectors says what a source and a target must do. Each system has
// a package below this one that converts between its bulk format and batches.
package connectors

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/codec"
)

// TableName names a table. An empty Schema is the endpoint's default schema.
type TableName struct {
	Schema string `json:"schema,omitempty"`
	Name   string `json:"name"`
}

func (n TableName) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// OwnPrefix starts the name of every table that Penstock makes for itself.
const OwnPrefix = "_penstock_"

// StagingPrefix starts the names under which any copy loads this table, so a
// later copy can clear what a killed one left.
func (n TableName) StagingPrefix() string {
	return fmt.Sprintf("%s%016x", OwnPrefix, xxh3.HashString(n.Name))
}

// NewStaging returns a name under which to load the table. No other copy has it,
// so one that has lost its lock cannot add rows to the next one's table.
func (n TableName) NewStaging() TableName {
	return TableName{n.Schema, fmt.Sprintf("%s_%08x", n.StagingPrefix(), rand.Uint32())}
}

// Table describes a table of a source.
type Table struct {
	Name    TableName `json:"name"`
	Columns []Column  `json:"columns"`
	// PrimaryKey holds indexes of Columns, in the key's order.
	PrimaryKey  []int        `json:"primary_key,omitempty"`
	Indexes     []Index      `json:"indexes,omitempty"`
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	Checks      []Check      `json:"checks,omitempty"`
	Comment     string       `json:"comment,omitempty"`
	// Was is its name in the source, if that differs.
	Was string `json:"was,omitempty"`
	// Altered has the source's names of the columns that were renamed, cast or left out.
	Altered []string `json:"altered,omitempty"`
	// KeyChosen says that the user gave PrimaryKey.
	KeyChosen bool `json:"key_chosen,omitempty"`
	// EstimatedRows is for progress only; 0 is unknown.
	EstimatedRows int64 `json:"estimated_rows,omitempty"`
	// EstimatedBytes is about its size in the source, or 0.
	EstimatedBytes int64 `json:"estimated_bytes,omitempty"`
	// RowFormat, if set, names the bulk format in which the source gets the rows,
	// with all their types. If every target loads just that, they pass undecoded.
	RowFormat string `json:"-"`
}

// Column describes a column of a source.
type Column struct {
	Name    string     `json:"name"`
	Type    codec.Type `json:"type"`
	NotNull bool       `json:"not_null,omitempty"`
	Native  Native     `json:"native,omitzero"`
	// Default is nil for none, and for an Identity.
	Default  *Expr     `json:"default,omitempty"`
	Identity *Identity `json:"identity,omitempty"`
	Comment  string    `json:"comment,omitempty"`
	// Peculiar names each of its rules that only a target of its own system gets.
	Peculiar []string `json:"peculiar,omitempty"`
	// Was is the name that the source's expressions know it by, if that differs.
	Was string `json:"was,omitempty"`
}

// Native is a column's type as its own system declares it. A target of the
// same system uses it, so that the type stays itself. It may have crossed a
// link, so that target checks its form before it reaches any DDL.
type Native struct {
	System string `json:"system"`
	Type   string `json:"type"`
	// Detail is whatever more that system needs, in a form of its own. SQL in it
	// must not be run where the endpoint RefusesSQL.
	Detail string `json:"detail,omitempty"`
}

// SourceName is the table's name in the source.
func (t *Table) SourceName() string { return cmp.Or(t.Was, t.Name.String()) }

// Types returns the types of the table's batches.
func (t *Table) Types() []codec.Type {
	types := make([]codec.Type, len(t.Columns))
	for i, c := range t.Columns {
		types[i] = c.Type
	}
	return types
}

// ColumnNames returns the columns' names, each passed through quote.
func (t *Table) ColumnNames(quote func(string) string) []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = quote(c.Name)
	}
	return names
}

// KeyNames returns the names of the primary key, each passed through quote.
func (t *Table) KeyNames(quote func(string) string) []string {
	names := make([]string, len(t.PrimaryKey))
	for i, column := range t.PrimaryKey {
		names[i] = quote(t.Columns[column].Name)
	}
	return names
}

// Check refuses a table that no source could have described, since one that has
// crossed a link is about to shape batches and DDL.
func (t *Table) Check() error {
	if len(t.Columns) == 0 || len(t.Columns) > codec.MaxColumns {
		return fmt.Errorf("table %s has %d columns, and a table must have 1 to %d; leave it out with --exclude",
			t.Name, len(t.Columns), codec.MaxColumns)
	}
	if !validName(t.Name.Name) || t.Name.Schema != "" && !validName(t.Name.Schema) || strings.HasPrefix(t.Name.Name, OwnPrefix) {
		return fmt.Errorf("%q cannot be a table's name; give another with --into", t.Name)
	}
	for _, c := range t.Columns {
		if !validName(c.Name) || !c.Type.Valid() {
			return fmt.Errorf("table %s: column %q has a name or type that is not valid", t.Name, c.Name)
		}
	}
	if slices.ContainsFunc(t.PrimaryKey, func(column int) bool { return column < 0 || column >= len(t.Columns) }) {
		return fmt.Errorf("table %s: its primary key names a column that it lacks", t.Name)
	}
	return t.checkSchema()
}

func validName(name string) bool {
	return name != "" && utf8.ValidString(name) && !strings.Contains(name, "\x00")
}
