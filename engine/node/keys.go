package node

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/penstock/penstock/wire"
)

// KeyFile is a node's keys, read anew for each caller so that they can change while it runs.
type KeyFile struct {
	path string
	log  *slog.Logger

	mu     sync.Mutex
	grants []wire.Grant
}

// NewKeyFile starts with the grants that path had, which may be empty for keys from elsewhere.
func NewKeyFile(path string, grants []wire.Grant, log *slog.Logger) *KeyFile {
	return &KeyFile{path: path, grants: grants, log: log}
}

// Current returns the keys. A file that has become unreadable leaves them as they were.
func (f *KeyFile) Current() []wire.Key {
	f.mu.Lock()
	defer f.mu.Unlock()
	info, err := os.Stat(f.path)
	if f.path == "" || err == nil && !info.Mode().IsRegular() { // a pipe can be read only once
		return wire.KeysOf(f.grants)
	}
	text, err := os.ReadFile(f.path)
	var grants []wire.Grant
	if err == nil {
		grants, err = wire.ParseGrants(string(text))
	}
	if err == nil || errors.Is(err, wire.ErrNoKey) {
		f.grants = grants
	} else {
		f.log.Warn("cannot read the key file, so its last keys still hold", "error", err)
	}
	return wire.KeysOf(f.grants)
}

// limitedTo returns the only names that the caller may use, or nil for all.
func (s *session) limitedTo() []string {
	f := s.config.Keys
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if at := slices.IndexFunc(f.grants, func(g wire.Grant) bool { return g.Key == s.link.Key() }); at >= 0 {
		return f.grants[at].Names
	}
	return []string{} // its key has just been taken out
}
