package file

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/penstock/penstock/connectors"
)

// store is where files lie: anywhere on this host, or in a folder that a node
// exposes and that no path or link can leave.
type store interface {
	Open(name string) (*os.File, error)
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	OpenRoot(name string) (*os.Root, error)
	Stat(name string) (fs.FileInfo, error)
	Mkdir(name string, perm fs.FileMode) error
	Remove(name string) error
	Glob(pattern string) ([]string, error)
	// Resolve returns the path that a symbolic link leads to.
	Resolve(name string) (string, error)
}

func storeOf(at connectors.Endpoint) store {
	if at.Root != nil {
		return exposed{at.Root}
	}
	return host{}
}

type host struct{}

func (host) Open(name string) (*os.File, error) { return os.Open(name) }
func (host) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}
func (host) OpenRoot(name string) (*os.Root, error)    { return os.OpenRoot(name) }
func (host) Stat(name string) (fs.FileInfo, error)     { return os.Stat(name) }
func (host) Mkdir(name string, perm fs.FileMode) error { return os.Mkdir(name, perm) }
func (host) Remove(name string) error                  { return os.Remove(name) }
func (host) Glob(pattern string) ([]string, error)     { return filepath.Glob(pattern) }
func (host) Resolve(name string) (string, error)       { return filepath.EvalSymlinks(name) }

type exposed struct{ *os.Root }

func (e exposed) Glob(pattern string) ([]string, error) {
	return fs.Glob(e.FS(), filepath.ToSlash(filepath.Clean(pattern)))
}

// Resolve follows no links: a caller may replace only the name that it gave.
func (exposed) Resolve(name string) (string, error) { return name, nil }

// isFolder reports whether a path is a folder, or is written as one.
func isFolder(s store, path string) bool {
	info, err := s.Stat(cmp.Or(path, "."))
	return err == nil && info.IsDir() || path != "" && os.IsPathSeparator(path[len(path)-1])
}
