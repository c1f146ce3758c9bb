package sqlexpr

import (
	"encoding/hex"
	"errors"
	"regexp"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// Kind is what a token is.
type Kind uint8

// The kinds of token. Spaces and comments make none.
const (
	Word   Kind = iota + 1 // a keyword, or a name without quotes, in its own letter case
	Quoted                 // a name in quotes, backticks or brackets
	String
	Number // as it is written, without a sign
	Blob   // X'..', as its bytes
	Bits   // B'..', as its digits
	Symbol // an operator or a punctuation mark
)

// Token is one piece of SQL.
type Token struct {
	Kind Kind
	// Text is without quotes and escapes.
	Text string
	// Start and End are the offsets of its bytes in the SQL, with its quotes.
	Start, End int
}

// Is reports whether the token is that symbol or, in any letter case, that keyword.
func (t Token) Is(text string) bool {
	// Equal lengths keep out the letters that Unicode folds to ASCII ones.
	return (t.Kind == Word || t.Kind == Symbol) && len(t.Text) == len(text) && strings.EqualFold(t.Text, text)
}

var (
	errUnclosed = errors.New("a quote or comment in it is not closed")

	numberSyntax = regexp.MustCompile(`^(?:0[xX][0-9a-fA-F_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][-+]?\d+)?)`)
	// longSymbols has each before any that it starts with.
	longSymbols = strings.Fields("!~~* <=> ->> !~~ ~~* !~* <= >= <> != == || :: -> << >> && ~~ ~* !~")
	// mysqlEscapes are those that do not stand for their own second byte.
	mysqlEscapes = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}
)

// Tokens splits SQL as a system does with its default settings. Of PostgreSQL's
// strings it takes the kinds that its catalog prints: no dollar quotes, and no
// escape but that of a backslash.
func Tokens(system, sql string) ([]Token, error) {
	var tokens []Token
	for at := 0; at < len(sql); {
		token, size, err := scan(system, sql[at:])
		if err != nil {
			return nil, err
		}
		if token.Start, token.End = at, at+size; token.Kind != 0 {
			tokens = append(tokens, token)
		}
		at += size
	}
	return tokens, nil
}

// scan returns the token that starts rest, which has no Kind for a space or comment.
func scan(system, rest string) (t Token, size int, err error) {
	mysql, sqlite := system == connectors.MySQL, system == connectors.SQLite
	switch first := rest[0]; {
	case isSpace(first):
		return t, 1, nil
	case sqlite && strings.HasPrefix(rest, "\ufeff"):
		return t, len("\ufeff"), nil
	case strings.HasPrefix(rest, "--") && (!mysql || len(rest) == 2 || isSpace(rest[2])), mysql && first == '#':
		line, _, _ := strings.Cut(rest, "\n")
		return t, len(line), nil
	case strings.HasPrefix(rest, "/*"):
		size, err = blockComment(system, rest)
		return t, size, err
	case first == '\'', first == '"' && mysql:
		return unquote(String, rest, mysql)
	case first == '"', first == '`' && (mysql || sqlite):
		return unquote(Quoted, rest, false)
	case first == '[' && sqlite:
		name, _, closed := strings.Cut(rest[1:], "]")
		if !closed {
			return t, 0, errUnclosed
		}
		return Token{Kind: Quoted, Text: name}, len(name) + 2, nil
	case strings.HasPrefix(rest[1:], "'") && (first|' ' == 'x' || first|' ' == 'b' && !sqlite):
		return binary(rest)
	case strings.HasPrefix(rest[1:], "'") && first|' ' == 'e' && system == connectors.Postgres:
		t, size, err = unquote(String, rest[1:], true)
		if strings.Contains(strings.ReplaceAll(rest[:size], `\\`, ""), `\`) {
			err = errors.New("it has a string with escapes")
		}
		return t, size + 1, err
	case isDigit(first), first == '.' && len(rest) > 1 && isDigit(rest[1]):
		number := numberSyntax.FindString(rest)
		return Token{Kind: Number, Text: number}, len(number), nil
	case isLetter(first):
		for size < len(rest) && (isLetter(rest[size]) || isDigit(rest[size]) || rest[size] == '$') {
			size++
		}
		return Token{Kind: Word, Text: rest[:size]}, size, nil
	}
	for _, symbol := range longSymbols {
		// Outside PostgreSQL, ~~ is two operators.
		if strings.HasPrefix(rest, symbol) && (system == connectors.Postgres || !strings.Contains(symbol, "~")) {
			return Token{Kind: Symbol, Text: symbol}, len(symbol), nil
		}
	}
	return Token{Kind: Symbol, Text: rest[:1]}, 1, nil
}

func isSpace(c byte) bool  { return c == ' ' || '\t' <= c && c <= '\r' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|' ' && c|' ' <= 'z' || c == '_' || c >= 0x80 }

// blockComment returns a comment's size. PostgreSQL's nest, and SQLite's may end with the text.
func blockComment(system, rest string) (int, error) {
	for at, depth := 2, 1; at < len(rest); at++ {
		if strings.HasPrefix(rest[at:], "*/") {
			if at, depth = at+1, depth-1; depth == 0 {
				return at + 1, nil
			}
		} else if system == connectors.Postgres && strings.HasPrefix(rest[at:], "/*") {
			at, depth = at+1, depth+1
		}
	}
	if system == connectors.SQLite {
		return len(rest), nil
	}
	return 0, errUnclosed
}

// unquote reads up to the match of rest's first byte, which stands for itself when doubled.
func unquote(kind Kind, rest string, backslashes bool) (Token, int, error) {
	var text []byte
	for at := 1; at < len(rest); at++ {
		switch c, last := rest[at], at == len(rest)-1; {
		case c == rest[0] && (last || rest[at+1] != c):
			return Token{Kind: kind, Text: string(text)}, at + 1, nil
		case c == rest[0]:
			text, at = append(text, c), at+1
		case c == '\\' && backslashes && !last:
			at++
			if meaning, special := mysqlEscapes[rest[at]]; special {
				text = append(text, meaning...)
			} else {
				text = append(text, rest[at])
			}
		default:
			text = append(text, c)
		}
	}
	return Token{}, 0, errUnclosed
}

// binary reads X'..' or B'..'.
func binary(rest string) (Token, int, error) {
	digits, _, closed := strings.Cut(rest[2:], "'")
	if !closed {
		return Token{}, 0, errUnclosed
	}
	size := len(digits) + len("x''")
	if rest[0]|' ' == 'b' && strings.Trim(digits, "01") == "" {
		return Token{Kind: Bits, Text: digits}, size, nil
	} else if bytes, err := hex.DecodeString(digits); rest[0]|' ' == 'x' && err == nil {
		return Token{Kind: Blob, Text: string(bytes)}, size, nil
	}
	return Token{}, 0, errors.New("a binary string in it has wrong digits")
}
