package node

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
)

// Exposed is a database, file or folder that a node serves.
type Exposed struct {
	Name string
	// At has its Root set for a folder.
	At       connectors.Endpoint
	ReadOnly bool
}

var nameSyntax = regexp.MustCompile(`^[\w.-]+$`)

// Expose reads NAME=URL. A folder stays open for the life of the process.
func Expose(drivers connectors.Drivers, text string, readOnly bool) (Exposed, error) {
	name, url, found := strings.Cut(text, "=")
	if !found || !nameSyntax.MatchString(name) {
		return Exposed{}, connectors.Usagef("--expose takes NAME=URL, with a name of letters, digits, dots, dashes and underscores")
	}
	at, err := connectors.ParseEndpoint(url)
	if err != nil {
		return Exposed{}, fmt.Errorf("--expose %s: %w", name, err)
	}
	if at.Scheme == connectors.NodeScheme || at.IsPipe() {
		return Exposed{}, connectors.Usagef("--expose %s: a node cannot expose a pipe or another node; give a database, a file or a folder", name)
	}
	if _, err := drivers.For(at); err != nil {
		return Exposed{}, fmt.Errorf("--expose %s: %w", name, err)
	}
	info, err := os.Stat(at.Path)
	if at.Scheme == "file" && (err == nil && info.IsDir() || filepath.Ext(filepath.Clean(at.Path)) == "" && !at.Options.Has("format")) {
		if at.Root, err = os.OpenRoot(at.Path); err != nil {
			return Exposed{}, connectors.Usagef("--expose %s: %w; make the folder first", name, err)
		}
	}
	at.Confined, at.RefusesSQL = true, true
	return Exposed{Name: name, At: at, ReadOnly: readOnly}, nil
}

// endpoint returns what a caller means by a place.
func (s *session) endpoint(place remote.Place, writing bool) (connectors.Endpoint, error) {
	if place.Name == remote.Discard {
		return connectors.ParseEndpoint(remote.Discard)
	}
	only := s.limitedTo()
	open := slices.DeleteFunc(slices.Clone(s.config.Exposed), func(e Exposed) bool { return only != nil && !slices.Contains(only, e.Name) })
	at := slices.IndexFunc(open, func(e Exposed) bool { return e.Name == place.Name })
	if at < 0 {
		names := make([]string, len(open))
		for i, e := range open {
			names[i] = e.Name
		}
		return connectors.Endpoint{}, fmt.Errorf("the node does not expose %q to this key; its names are: %s", place.Name, strings.Join(names, ", "))
	}
	switch exposed := open[at]; {
	case writing && exposed.ReadOnly:
		return connectors.Endpoint{}, fmt.Errorf("the node exposes %q only for reading; its owner can use --expose in place of --expose-read", place.Name)
	case exposed.At.Root != nil:
		return inFolder(exposed, place)
	case place.Path != "" || len(place.Options) > 0:
		return connectors.Endpoint{}, connectors.Usagef("%q is not a folder, so no path or option can follow it; choose tables with -t", place.Name)
	default:
		return exposed.At.Named(place.Name), nil
	}
}

func inFolder(folder Exposed, place remote.Place) (connectors.Endpoint, error) {
	if place.Path != "" && !filepath.IsLocal(place.Path) {
		return connectors.Endpoint{}, fmt.Errorf("%q is outside the folder %q; give a path inside it", place.Path, place.Name)
	}
	file := connectors.ParsePath(place.Path)
	file.Root = folder.At.Root
	for _, options := range []map[string][]string{folder.At.Options, place.Options} {
		for name, values := range options {
			file.Options[name] = values
		}
	}
	return file.Named(place.Name + "/" + file.Path), nil
}
