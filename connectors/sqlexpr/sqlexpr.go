// Package sqlexpr carries defaults, checks and index expressions from one
// system's SQL to another's. It parses a small subset and prints it anew, so a
// result is nothing but an expression, whoever wrote the input. Each error
// completes the sentence "it was left out, since ...".
package sqlexpr

import (
	"errors"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// Column is a column that an expression may name.
type Column struct {
	// From is its name in the source's SQL, and To its name in the target.
	From, To string
	Type     codec.Type
}

// Translate returns a check, an index's expression or its condition in the SQL of another system.
func Translate(e connectors.Expr, to string, columns []Column) (string, error) {
	return "", errors.New("it cannot be translated")
}

// Default returns the default of a column in the SQL of another system, or "" for NULL.
func Default(e connectors.Expr, to string, of codec.Type) (string, error) {
	return "", errors.New("it cannot be translated")
}
