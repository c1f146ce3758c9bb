package file

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// A file's journal is a hidden one beside it, to which lines of JSON are only added.
const journalEnding = ".journal"

// line sets an entry or, without a value, erases it.
type line struct {
	connectors.Entry
	// If Modified is set, the line counts only while the file has that time and size.
	Modified, Size int64 `json:",omitempty"`
}

func journalOf(path string) string {
	return filepath.Join(filepath.Dir(path), hiddenName(filepath.Base(path))+journalEnding)
}

// entries reads a journal. Path is its file, or empty if that is unknown.
func (t *target) entries(journal, path string) (map[string]connectors.Entry, error) {
	f, err := t.store.Open(journal)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(f)
	info, missing := t.store.Stat(path)
	entries := map[string]connectors.Entry{}
	for raw := range bytes.Lines(text) {
		var l line
		switch {
		case json.Unmarshal(raw, &l) != nil: // it was cut short
		case l.Modified != 0 && (missing != nil || info.ModTime().UnixNano() != l.Modified || info.Size() != l.Size):
		case l.Value == "":
			delete(entries, l.Key)
		default:
			entries[l.Key] = l.Entry
		}
	}
	return entries, err
}

// append adds lines to a file's journal, and removes that if no entry is left.
func (t *target) append(path string, lines ...line) error {
	journal := journalOf(path)
	if lines != nil {
		f, err := t.store.OpenFile(journal, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return err
		}
		text := []byte("\n") // in case the last line was cut short
		for _, l := range lines {
			encoded, _ := json.Marshal(l) // only strings and numbers
			text = append(append(text, encoded...), '\n')
		}
		_, err = f.Write(text)
		if err = errors.Join(err, f.Sync(), f.Close()); err != nil || lines[0].Modified != 0 {
			return err
		}
	}
	if left, err := t.entries(journal, path); err != nil || left == nil || len(left) > 0 {
		return err
	}
	return t.store.Remove(journal)
}

// writeReceipt has it count from the moment that the staged file is renamed.
func (t *target) writeReceipt(o *output) error {
	if o.load.Receipt == nil {
		return nil
	}
	info, err := o.file.Stat()
	if err != nil {
		return err
	}
	return t.append(o.path, line{*o.load.Receipt, info.ModTime().UnixNano(), info.Size()})
}

func (t *target) pathOf(table connectors.TableName) (string, error) {
	paths, err := expand(t.template, []connectors.TableName{table})
	if err != nil {
		return "", err
	} else if resolved, err := t.store.Resolve(paths[0]); err == nil {
		return resolved, nil
	}
	return paths[0], nil
}

// hidden returns the hidden files that lie where the target's would.
func (t *target) hidden() ([]string, error) {
	if t.template == "" {
		return nil, nil
	} else if !strings.Contains(filepath.Base(t.template), "{") {
		return t.store.Glob(filepath.Join(anyTable.Replace(filepath.Dir(t.template)), hiddenName(filepath.Base(t.template))+"*"))
	}
	return t.store.Glob(filepath.Join(anyTable.Replace(filepath.Dir(t.template)), "."+connectors.OwnPrefix+"*"))
}

var anyTable = strings.NewReplacer("{schema}", "*", "{table}", "*")

func (t *target) Recall(_ context.Context, tables []connectors.TableName) (all []connectors.Entry, err error) {
	if tables == nil {
		names, err := t.hidden()
		for _, name := range names {
			if strings.HasSuffix(name, journalEnding) && err == nil {
				var entries map[string]connectors.Entry
				entries, err = t.entries(name, "")
				all = slices.AppendSeq(all, maps.Values(entries))
			}
		}
		return all, err
	}
	for i := 0; t.template != "" && i < len(tables); i++ {
		path, err := t.pathOf(tables[i])
		if err != nil {
			return nil, err
		}
		entries, err := t.entries(journalOf(path), path)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			e.Table = tables[i]
			all = append(all, e)
		}
	}
	return all, nil
}

// Record erases only whole keys, since a file has no ledger.
func (t *target) Record(_ context.Context, erase, put []connectors.Entry) error {
	for i, e := range slices.Concat(erase, put) {
		if t.template == "" {
			break
		}
		path, err := t.pathOf(e.Table)
		if _, missing := t.store.Stat(journalOf(path)); i < len(erase) && errors.Is(missing, fs.ErrNotExist) {
			continue
		} else if i < len(erase) {
			e.Value = ""
		}
		if err == nil {
			err = t.append(path, line{Entry: e})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *target) Leftovers(_ context.Context, remove bool) (all []connectors.Leftover, err error) {
	names, err := t.hidden()
	for _, name := range names {
		f, err := t.store.Open(name)
		if err != nil {
			continue // it has just been published
		}
		if info, err := f.Stat(); err == nil && !strings.HasSuffix(name, journalEnding) {
			all = append(all, connectors.Leftover{Name: name, Bytes: info.Size(), InUse: lock(f) != nil})
			if remove && !all[len(all)-1].InUse {
				err = t.store.Remove(name)
			}
			if err != nil {
				return nil, errors.Join(err, f.Close())
			}
		}
		f.Close()
	}
	return all, err
}

// readBack gives an audit the rows of a file, as a copy would read them.
func (t *target) readBack(ctx context.Context, path string, audit func(context.Context, connectors.Readback) error) error {
	const name = "written"
	s := &source{options: t.options, inputs: []*input{{store: t.store, path: path, table: name, form: t.form}}, byTable: map[string][]int{name: {0}}}
	snapshot, err := s.Snapshot(ctx, connectors.Request{
		Tables: []connectors.TableName{{Name: name}}, Readers: 1, Survey: true, AsText: func(connectors.TableName, string) bool { return false },
	})
	if err != nil {
		return err
	}
	table := snapshot.Tables[0]
	return audit(ctx, connectors.Readback{Names: table.ColumnNames(strings.Clone), Types: table.Types(), Read: func(ctx context.Context, out *codec.Builder) error {
		return reader{s}.Read(ctx, snapshot.Chunks[0], out)
	}})
}
