package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/penstock/penstock/connectors"
)

func (t *target) Inspect(ctx context.Context, names []connectors.TableName) ([]*connectors.Existing, error) {
	existing := make([]*connectors.Existing, len(names))
	if t.template == "" {
		if len(names) > 1 {
			return nil, connectors.Usagef("standard output takes one table, not %d; pick one with --tables, or write to out/{table}.csv", len(names))
		}
		t.outputs = []*output{{}}
		return existing, nil
	}
	paths, err := expand(t.template, names)
	if err != nil {
		return nil, err
	}
	for i, path := range paths {
		if existing[i], err = t.inspect(ctx, path); errors.Is(err, errLocked) {
			return nil, connectors.Busy(names[i])
		} else if err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", path, err)
		}
	}
	return existing, nil
}

// expand returns the path of each table.
func expand(template string, names []connectors.TableName) ([]string, error) {
	if len(names) > 1 && !strings.Contains(template, "{table}") {
		table, _, _ := splitName(template)
		return nil, connectors.Usagef("%s takes one table, not %d; write a file for each with %s, or pick one with --tables", template,
			len(names), filepath.Join(filepath.Dir(template), "{table}"+strings.TrimPrefix(filepath.Base(template), table)))
	}
	var paths []string
	for _, name := range names {
		path, table := template, name.String()
		if strings.Contains(template, "{schema}") {
			table = name.Name
		}
		for _, part := range [...][2]string{{"{schema}", name.Schema}, {"{table}", table}} {
			if strings.Contains(template, part[0]) && !isFileName(part[1]) {
				return nil, connectors.Usagef("%q cannot stand for %s in a file's name; give table %s another with --into", part[1], part[0], name)
			}
		}
		path = filepath.Clean(strings.NewReplacer("{schema}", name.Schema, "{table}", table).Replace(path))
		if slices.Contains(paths, path) {
			return nil, connectors.Usagef("two tables would be written to %s; rename one with --into", path)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func isFileName(name string) bool {
	return filepath.IsLocal(name) && name != "." && !strings.ContainsAny(name, "/\\\x00")
}

func (t *target) inspect(ctx context.Context, path string) (*connectors.Existing, error) {
	if resolved, err := t.store.Resolve(path); err == nil {
		path = resolved // the link stays, and its file is replaced
	}
	o := &output{path: path}
	t.outputs = append(t.outputs, o)
	var err error
	if t.options.DryRun {
		err = t.probe(path)
	} else {
		o.file, err = t.stage(path)
	}
	if err != nil {
		return nil, err
	}
	existing, err := t.inspectOld(ctx, o)
	if t.options.DryRun && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)) {
		t.lacks("permission to read and write the file " + path)
		return nil, nil
	}
	return existing, err
}

func (t *target) stage(path string) (*staged, error) {
	if err := t.makeFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	folder, err := t.store.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return stage(folder, filepath.Base(path))
}

// inspectOld describes the file that o will replace, and gives o its permissions
// before it holds any row.
func (t *target) inspectOld(ctx context.Context, o *output) (*connectors.Existing, error) {
	info, err := t.store.Stat(o.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file; name another, or write to a pipe with stdout:csv", o.path)
	}
	// A rename would replace even a file that its owner has made read-only.
	if err = mayWrite(t.store, filepath.Dir(o.path), filepath.Base(o.path)); err == nil && o.file != nil {
		err = o.file.Chmod(info.Mode().Perm())
	}
	if err != nil || info.Size() == 0 {
		return nil, err
	}
	old, err := t.store.Open(o.path)
	if err != nil {
		return nil, err
	}
	defer old.Close()
	existing := &connectors.Existing{}
	return existing, t.compression.unpack(old, t.options.Memory, func(text io.Reader) error {
		existing.HasRows = t.format.HasRows(ctx, text)
		return nil
	})
}

func (t *target) makeFolder(path string) error {
	_, err := t.store.Stat(path)
	if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return err
	}
	if err := t.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err = t.store.Mkdir(path, 0o777); err == nil {
		t.made = append(t.made, path)
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
