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

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/csv"
)

// target writes a file for each table, or one table to standard output.
type target struct {
	options connectors.Options
	store   store
	// template is the files' path; empty for standard output.
	template string
	form

	outputs []*output
	made    []string // folders, each after its parent
}

// output is where one table goes.
type output struct {
	path    string
	file    *staged // nil for standard output
	writer  *csv.Writer
	started bool
}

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
	if err := t.makeFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	folder, err := t.store.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	file, err := stage(folder, filepath.Base(path))
	if err != nil {
		return nil, err
	}
	t.outputs = append(t.outputs, &output{path: path, file: file})
	old, err := file.old(t.store, path)
	if old == nil {
		return nil, err
	}
	defer old.Close()
	existing := &connectors.Existing{}
	if info, err := old.Stat(); err != nil || info.Size() == 0 {
		return nil, err
	}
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

func (t *target) Prepare(ctx context.Context, loads []*connectors.Load) (connectors.Prepared, error) {
	for i, load := range loads {
		if load.Domains == nil {
			for _, c := range load.Columns {
				load.Domains = append(load.Domains, t.format.Domain(c.Type))
			}
		}
		o, names := t.outputs[i], load.ColumnNames(func(name string) string { return name })
		var err error
		if load.Existing != nil && !load.Replace {
			err = t.keepRows(ctx, o, names)
		}
		if err == nil && o.writer == nil {
			o.writer, err = t.format.NewWriter(names)
		}
		if err != nil {
			return connectors.Prepared{}, err
		}
	}
	// A second loader could be given the same table, and mix up its rows' order.
	return connectors.Prepared{Loaders: 1}, nil
}

// keepRows starts the new file with the bytes of the old one, if that has any
// records.
func (t *target) keepRows(ctx context.Context, o *output, names []string) error {
	old, err := t.store.Open(o.path)
	if err != nil {
		return err
	}
	defer old.Close()
	err = t.compression.unpack(io.TeeReader(old, o.file), t.options.Memory, func(text io.Reader) (err error) {
		o.writer, err = t.format.Continue(ctx, o.path, text, names)
		return err
	})
	if err != nil || o.writer != nil {
		return err
	}
	_, err = o.file.Seek(0, io.SeekStart)
	return errors.Join(err, o.file.Truncate(0))
}

func (t *target) Publish(ctx context.Context) error {
	if t.template == "" {
		return nil
	}
	changed := slices.Clone(t.made)
	for _, o := range t.outputs {
		if err := o.file.Sync(); err != nil {
			return fmt.Errorf("cannot write %s: %w", o.path, err)
		}
		if changed = append(changed, o.path); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	for i, o := range t.outputs {
		if err := o.file.publish(); err != nil {
			return fmt.Errorf("cannot publish %s, after %d of %d files: %w", o.path, i, len(t.outputs), err)
		}
	}
	t.made = nil
	for i, path := range changed {
		changed[i] = filepath.Dir(path)
	}
	for _, folder := range slices.Compact(changed) {
		if err := syncFolder(t.store, folder); err != nil {
			return fmt.Errorf("the files are in place, but may not outlast a crash: %w", err)
		}
	}
	return nil
}

func (t *target) Close() (err error) {
	for _, o := range t.outputs {
		if o.file != nil {
			err = errors.Join(err, o.file.release())
		}
	}
	for _, folder := range slices.Backward(t.made) {
		t.store.Remove(folder) // fails, as it should, if others have put files there
	}
	t.outputs, t.made = nil, nil
	return err
}
