package connectors

import (
	"fmt"
	"slices"
)

// The systems that have a dialect of SQL, as Native, Expr and Driver name them.
const (
	Postgres = "postgres"
	MySQL    = "mysql"
	SQLite   = "sqlite"
)

// Expr is an expression in one system's SQL. A source gives it as its catalog
// does. A target gets it in its own SQL, safe to put in DDL within parentheses:
// the engine has translated it, or has dropped what it belongs to with a note.
type Expr struct {
	System string `json:"system"`
	SQL    string `json:"sql"`
}

// Identity marks an integer column that numbers new rows.
type Identity struct {
	// Next is the number that the source would give next, or 0 if that is unknown.
	// A target goes on from there, or from past its greatest value if that is later.
	Next int64 `json:"next,omitempty"`
	// Step is 0 for the usual 1.
	Step int64 `json:"step,omitempty"`
	// Always refuses numbers from an INSERT.
	Always bool `json:"always,omitempty"`
}

// Index is an index or a unique key, other than the primary key.
type Index struct {
	// Name may be empty, or be taken in the target, which then picks another.
	Name   string `json:"name,omitempty"`
	Unique bool   `json:"unique,omitempty"`
	// Constraint says that it was declared as a UNIQUE constraint.
	Constraint bool       `json:"constraint,omitempty"`
	Keys       []IndexKey `json:"keys"`
	// Where, if set, makes it partial.
	Where *Expr `json:"where,omitempty"`
	// Native has a Type, such as "gist" or "fulltext", for any but an ordinary
	// ordered index. Only a target of the same system gets such an index.
	Native Native `json:"native,omitzero"`
}

// IndexKey is a column of an index or, if Expr is set, an expression.
type IndexKey struct {
	Column     string `json:"column,omitempty"`
	Expr       *Expr  `json:"expr,omitempty"`
	Descending bool   `json:"descending,omitempty"`
	// Prefix, if not 0, is how many characters or bytes of the column count.
	Prefix int `json:"prefix,omitempty"`
}

// ForeignKey ties a table's columns to those of a parent. A target gets only
// those whose parent is in the same copy, with the names that it has there.
type ForeignKey struct {
	Name          string    `json:"name,omitempty"`
	Columns       []string  `json:"columns"`
	Parent        TableName `json:"parent"`
	ParentColumns []string  `json:"parent_columns"`
	OnDelete      Action    `json:"on_delete,omitempty"`
	OnUpdate      Action    `json:"on_update,omitempty"`
	// Deferrable keys may be checked at commit, and Deferred ones are by default.
	Deferrable bool `json:"deferrable,omitempty"`
	Deferred   bool `json:"deferred,omitempty"`
	MatchFull  bool `json:"match_full,omitempty"`
	// NotValid says that the source does not vouch for its rows.
	NotValid bool `json:"not_valid,omitempty"`
}

// Action is what a foreign key does when its parent changes, as SQL. Empty is NO ACTION.
type Action string

// The engine lets no other action through.
const (
	Restrict   Action = "RESTRICT"
	Cascade    Action = "CASCADE"
	SetNull    Action = "SET NULL"
	SetDefault Action = "SET DEFAULT"
)

// Check is a condition that no row makes false.
type Check struct {
	Name string `json:"name,omitempty"`
	Expr Expr   `json:"expr"`
	// NotValid says that the source does not vouch for its rows.
	NotValid bool `json:"not_valid,omitempty"`
}

func (t *Table) checkSchema() error {
	texts, sound := []string{t.Comment}, true
	for _, c := range t.Columns {
		texts = append(texts, c.Comment)
	}
	for _, index := range t.Indexes {
		texts = append(texts, index.Name)
		sound = sound && len(index.Keys) > 0 && !slices.ContainsFunc(index.Keys, func(key IndexKey) bool { return key.Prefix < 0 })
	}
	actions := []Action{"", Restrict, Cascade, SetNull, SetDefault}
	for _, key := range t.ForeignKeys {
		texts = append(texts, key.Name)
		sound = sound && slices.Contains(actions, key.OnDelete) && slices.Contains(actions, key.OnUpdate)
	}
	for _, check := range t.Checks {
		texts = append(texts, check.Name)
	}
	if at := slices.IndexFunc(texts, func(text string) bool { return text != "" && !validName(text) }); at >= 0 {
		return fmt.Errorf("table %s: the comment or name %q is not valid text; mend it in the source", t.Name, texts[at])
	} else if !sound {
		return fmt.Errorf("table %s: an index or a foreign key is not valid", t.Name)
	}
	return nil
}
