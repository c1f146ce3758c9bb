package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/penstock/penstock/codec"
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
	missing []string // grants, in a dry run
}

// output is where one table goes.
type output struct {
	path string
	file *staged // nil for standard output, and in a dry run
	// continued is the old file whose rows it starts with, if any.
	continued fs.FileInfo
	writer    *csv.Writer
	started   bool
	load      *connectors.Load
}

func (t *target) Prepare(ctx context.Context, loads []*connectors.Load) (connectors.Prepared, error) {
	for i, load := range loads {
		o, names := t.outputs[i], load.ColumnNames(func(name string) string { return name })
		var err error
		if o.load = load; load.Existing != nil && !load.Replace {
			err = t.keepRows(ctx, o, names)
		}
		if err == nil && o.writer == nil {
			o.writer, err = t.format.NewWriter(names)
		}
		if err != nil {
			return connectors.Prepared{}, err
		}
		load.Domains = make([]codec.Domain, len(load.Columns))
		for i, c := range load.Columns {
			load.Domains[i] = o.writer.Domain(c.Type)
		}
		if load.Audit != nil && o.file != nil && !load.MustHoldOnlyItsRows() {
			if err := t.readBack(ctx, o.path, load.Audit.Staying); err != nil {
				return connectors.Prepared{}, err
			}
		}
	}
	// A second loader could be given the same table, and mix up its rows' order.
	return connectors.Prepared{Loaders: 1, Caveats: t.caveats(), MissingGrants: t.missing, Journaled: t.template != "", Audits: t.template != ""}, nil
}

// keepRows starts the new file with the bytes of the old one, if that has any
// records.
func (t *target) keepRows(ctx context.Context, o *output, names []string) error {
	old, err := t.store.Open(o.path)
	if err != nil {
		return err
	}
	defer old.Close()
	if o.continued, err = old.Stat(); err != nil {
		return err
	}
	var raw io.Reader = old
	if o.file != nil {
		raw = io.TeeReader(old, o.file)
	}
	err = t.compression.unpack(raw, t.options.Memory, func(text io.Reader) (err error) {
		o.writer, err = t.format.Continue(ctx, o.path, text, names)
		return err
	})
	if err != nil || o.writer != nil || o.file == nil {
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
		if audit := o.load.Audit; audit != nil {
			if err := t.readBack(ctx, filepath.Join(filepath.Dir(o.path), o.file.hidden), audit.Stored); err != nil {
				return err
			}
		}
		if err := t.writeReceipt(o); err != nil {
			return fmt.Errorf("cannot write the receipt of %s: %w", o.path, err)
		}
		if changed = append(changed, o.path); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	for _, o := range t.outputs {
		if o.continued == nil {
			continue
		}
		if now, err := t.store.Stat(o.path); err != nil || !isUnchanged(o.continued, now) {
			return fmt.Errorf("%s changed while rows were being added to it; run the copy again once nothing else writes to it", o.path)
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
	for _, o := range t.outputs {
		if o.load.Receipt != nil {
			t.append(o.path, line{Entry: *o.load.Receipt}) // without this, it counts for as long as the file is unchanged
		}
	}
	return nil
}

func (t *target) Close() (err error) {
	for _, o := range t.outputs {
		if o.file != nil {
			if o.load != nil && o.load.Receipt != nil && !o.file.published {
				err = errors.Join(err, t.append(o.path))
			}
			err = errors.Join(err, o.file.release())
		}
	}
	for _, folder := range slices.Backward(t.made) {
		t.store.Remove(folder) // fails, as it should, if others have put files there
	}
	t.outputs, t.made = nil, nil
	return err
}
