package wire

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
)

// Key is the secret that both ends of a link share. Only Text reveals it.
type Key [32]byte

const hiddenKey = "[link key]"

// NewKey returns a random key.
func NewKey() (key Key) {
	rand.Read(key[:])
	return key
}

// Text is the key as a line of a key file: 64 hexadecimal digits.
func (k Key) Text() string { return hex.EncodeToString(k[:]) }

// Format hides the key from every verb of fmt.
func (Key) Format(f fmt.State, _ rune) { io.WriteString(f, hiddenKey) }

// LogValue hides the key from slog.
func (Key) LogValue() slog.Value { return slog.StringValue(hiddenKey) }

// Grant is a line of a key file: a key and, if it is limited to them, a node's names.
type Grant struct {
	Key   Key
	Names []string
}

// ParseGrants reads a key file: one grant a line, with blank lines and # comments.
// Its errors never quote the text.
func ParseGrants(text string) (grants []Grant, err error) {
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(strings.ReplaceAll(line, ",", " "))
		if len(words) == 0 {
			continue
		}
		key, err := hex.DecodeString(words[0])
		if err != nil || len(key) != len(Key{}) {
			return nil, fmt.Errorf("line %d is not a link key of 64 hexadecimal digits; make one with `penstock keygen`", i+1)
		}
		grants = append(grants, Grant{Key: Key(key), Names: append([]string(nil), words[1:]...)})
	}
	return grants, checkKeys(KeysOf(grants))
}

// KeysOf returns the keys of grants.
func KeysOf(grants []Grant) (keys []Key) {
	for _, grant := range grants {
		keys = append(keys, grant.Key)
	}
	return keys
}

// ParseKeys is ParseGrants for a caller, to whom names mean nothing.
func ParseKeys(text string) ([]Key, error) {
	grants, err := ParseGrants(text)
	if err != nil {
		return nil, err
	}
	return KeysOf(grants), nil
}

// ErrNoKey is a key file, or a Config, without any.
var ErrNoKey = errors.New("no link key; make one with `penstock keygen`")

func checkKeys(keys []Key) error {
	if len(keys) == 0 {
		return ErrNoKey
	}
	if slices.Contains(keys, Key{}) {
		return errors.New("a link key of all zeros is no secret; make one with `penstock keygen`")
	}
	return nil
}
