package file

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
)

// probe stands in for staging in a dry run. It notes what bars writing to path.
func (t *target) probe(path string) error {
	folder := filepath.Dir(path)
	for {
		_, err := t.store.Stat(folder)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) || folder == filepath.Dir(folder) {
			break
		}
		folder = filepath.Dir(folder) // the missing ones would be made here
	}
	if info, err := t.store.Stat(folder); err != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%s is not a folder", folder)
	}
	if mayWrite(t.store, folder, ".") != nil {
		t.lacks("permission to write in the folder " + folder)
	}
	return nil
}

func (t *target) lacks(grant string) {
	if !slices.Contains(t.missing, grant) {
		t.missing = append(t.missing, grant)
	}
}

// caveats says how publishing falls short of all tables at once.
func (t *target) caveats() (caveats []string) {
	if t.template == "" {
		return []string{"standard output gets rows as they come, and a copy that fails cannot take them back; check the exit status"}
	}
	if len(t.outputs) > 1 {
		caveats = append(caveats, "each file appears whole, but the files are renamed one after another, not all at once")
	}
	if slices.ContainsFunc(t.outputs, func(o *output) bool { return o.continued != nil }) {
		caveats = append(caveats, "appending replaces a file with a longer copy; a program that keeps the old one open will not see "+
			"the new rows, and must not write to it")
	}
	return caveats
}
