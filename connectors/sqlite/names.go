package sqlite

import "strings"

// quote is not sqlite3.QuoteIdentifier, which panics on a NUL. Here a NUL ends
// the statement inside the quotes, which is a syntax error.
func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// foldName returns a name as SQLite compares it, which ignores the case of
// ASCII letters only.
func foldName(name string) string {
	folded := []byte(name)
	for i, c := range folded {
		if 'a' <= c && c <= 'z' {
			folded[i] = c - 'a' + 'A'
		}
	}
	return string(folded)
}

func sameName(a, b string) bool { return len(a) == len(b) && foldName(a) == foldName(b) }

// quoteStrictly quotes a name so that SQLite never takes it for text, as it does a "name" that it cannot find.
func quoteStrictly(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// isReserved reports whether SQLite keeps a name for itself.
func isReserved(name string) bool { return strings.HasPrefix(foldName(name), "SQLITE_") }

func asIs(name string) string { return name }
