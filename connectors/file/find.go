package file

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

func stdinInput(at connectors.Endpoint, stdin io.Reader) ([]*input, error) {
	form, err := formOf(at, pipeName(at))
	open := func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil }
	return []*input{{path: "standard input", table: cmp.Or(at.Options.Get("table"), "stdin"), form: form, pipe: newInPipe(open)}}, err
}

// findInputs returns the files that a path, a glob or a folder stands for, in
// the order of their names.
func findInputs(at connectors.Endpoint) ([]*input, error) {
	store, path := storeOf(at), cmp.Or(at.Path, ".")
	paths := []string{path}
	info, err := store.Stat(path)
	switch {
	case err == nil && info.IsDir():
		paths, err = listFolder(store, path)
	case err != nil && strings.ContainsAny(path, "*?["):
		if paths, err = store.Glob(path); err != nil {
			err = connectors.Usagef("%s is not a valid pattern; close each [ with a ]", at)
		}
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%s does not exist; check the path", at)
	case err == nil && !info.Mode().IsRegular() && at.Root != nil:
		err = fmt.Errorf("%s is not a regular file", at)
	}
	if err != nil {
		return nil, err
	}
	if info == nil || info.IsDir() {
		if paths = slices.DeleteFunc(paths, func(path string) bool { return !holdsTable(at, store, path) }); len(paths) == 0 {
			return nil, fmt.Errorf("found no .csv or .tsv file at %s; check the path, or add ?format=csv for other endings", at)
		}
	}
	inputs := make([]*input, len(paths))
	twins := map[string]string{}
	for i, path := range paths {
		table, ending, _ := splitName(path)
		in := &input{store: store, path: path, table: cmp.Or(at.Options.Get("table"), table, filepath.Base(path))}
		if in.form, err = formOf(at, path); err != nil {
			return nil, err
		}
		if info != nil && !info.IsDir() && !info.Mode().IsRegular() {
			in.pipe = newInPipe(func() (io.ReadCloser, error) { return store.Open(path) })
		}
		// Most likely one is a packed copy of the other, whose rows would come twice.
		stem := filepath.Join(filepath.Dir(path), table)
		if at.Options.Has("table") {
			stem += "." + ending
		}
		if twins[stem] != "" {
			return nil, connectors.Usagef("%s and %s would both be table %s, and may hold the same rows; name one ending, "+
				"as in *.csv, or rename one", twins[stem], path, in.table)
		}
		inputs[i], twins[stem] = in, path
	}
	return inputs, nil
}

func listFolder(s store, path string) ([]string, error) {
	folder, err := s.Open(path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	paths, err := folder.Readdirnames(0)
	for i, name := range paths {
		paths[i] = filepath.Join(path, name)
	}
	slices.Sort(paths)
	return paths, err
}

// holdsTable picks among the files of a folder or a glob. One that cannot be
// looked at stays in, so that reading it fails and no table goes missing.
func holdsTable(at connectors.Endpoint, s store, path string) bool {
	_, ending, _ := splitName(path)
	if _, known := delimiters[ending]; !known && !at.Options.Has("format") || strings.HasPrefix(filepath.Base(path), ".") {
		return false
	}
	info, err := s.Stat(path)
	return err != nil || info.Mode().IsRegular()
}
