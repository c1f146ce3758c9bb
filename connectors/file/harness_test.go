package file

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

// scene is a folder to work in, and what a copy there is given.
type scene struct {
	*testing.T
	ctx           context.Context
	options       connectors.Options
	root          *os.Root
	request       connectors.Request
	beforePublish func()
	prepared      connectors.Prepared // by the latest copy
}

func newScene(t *testing.T, files map[string]string) *scene {
	t.Chdir(t.TempDir())
	s := &scene{T: t, ctx: t.Context(), options: connectors.Options{Memory: 64 << 20, Lanes: 3}}
	for path, text := range files {
		s.must(os.MkdirAll(filepath.Dir(path), 0o777))
		s.must(os.WriteFile(path, []byte(text), 0o666))
	}
	return s
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) refused(err error, words string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		s.Errorf("got error %v, want one with %q", err, words)
	}
}

func (s *scene) equal(got, want string) {
	s.Helper()
	if got != want {
		s.Errorf("got %.300q, want %.300q", got, want)
	}
}

func (s *scene) text(path string) string {
	s.Helper()
	text, err := os.ReadFile(path)
	s.must(err)
	return string(text)
}

// tree lists all files and folders, also hidden ones.
func (s *scene) tree() string {
	var paths []string
	s.must(fs.WalkDir(os.DirFS("."), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return strings.Join(paths[1:], " ")
}

func (s *scene) endpoint(text string) connectors.Endpoint {
	at := connectors.ParsePath(text)
	if text != "" {
		var err error
		at, err = connectors.ParseEndpoint(text)
		s.must(err)
	}
	at.Root = s.root
	return at
}

// snapshot opens a source, and asks for all its tables.
func (s *scene) snapshot(from string) (connectors.Source, connectors.Snapshot, error) {
	source, err := Driver.OpenSource(s.ctx, s.endpoint(from), s.options)
	if err != nil {
		return nil, connectors.Snapshot{}, err
	}
	s.Cleanup(func() { source.Close() })
	listing, err := source.List(s.ctx)
	s.must(err)
	request := s.request
	request.Tables, request.Readers, request.AsText = listing.Tables, 2, func(connectors.TableName, string) bool { return false }
	snapshot, err := source.Snapshot(s.ctx, request)
	return source, snapshot, err
}

func (s *scene) read(source connectors.Source, snapshot connectors.Snapshot, chunk connectors.Chunk) (batches run, err error) {
	reader, err := source.Reader(s.ctx)
	s.must(err)
	defer reader.Close()
	out := codec.NewBuilder(s.ctx, flowctl.NewBudget(1<<30), snapshot.Tables[chunk.Table].Types(), 1<<20, func(b *codec.Batch) error {
		s.Cleanup(b.Release)
		batches = append(batches, b)
		return nil
	})
	err = reader.Read(s.ctx, chunk, out)
	return batches, err
}

type run []*codec.Batch

func (r *run) Next(context.Context) (b *codec.Batch, _ error) {
	if len(*r) > 0 {
		b, *r = (*r)[0], (*r)[1:]
	}
	return b, nil
}

// inspect opens a target, which the caller closes.
func (s *scene) inspect(to string, names ...connectors.TableName) (connectors.Target, []*connectors.Existing, error) {
	target, err := Driver.OpenTarget(s.ctx, s.endpoint(to), s.options)
	if err != nil {
		return nil, nil, err
	}
	existing, err := target.Inspect(s.ctx, names)
	if err != nil {
		s.must(target.Close())
	}
	return target, existing, err
}

// copy does what the engine would.
func (s *scene) copy(from, to string, replace bool) error {
	source, snapshot, err := s.snapshot(from)
	if err != nil {
		return err
	}
	var names []connectors.TableName
	for _, table := range snapshot.Tables {
		names = append(names, table.Name)
	}
	target, existing, err := s.inspect(to, names...)
	if err != nil {
		return err
	}
	defer func() { s.must(target.Close()) }()
	var loads []*connectors.Load
	for i, table := range snapshot.Tables {
		loads = append(loads, &connectors.Load{Table: table, Existing: existing[i], Replace: replace})
	}
	if s.prepared, err = target.Prepare(s.ctx, loads); err != nil || s.options.DryRun {
		return err
	}
	loader, err := target.Loader(s.ctx)
	s.must(err)
	for _, chunk := range snapshot.Chunks {
		batches, err := s.read(source, snapshot, chunk)
		if err == nil && len(batches) > 0 {
			_, err = loader.Load(s.ctx, chunk.Table, &batches)
		}
		if err != nil {
			return err
		}
	}
	for i := range loads {
		s.must(loader.Finish(s.ctx, i))
	}
	s.must(loader.Close())
	if s.beforePublish != nil {
		s.beforePublish()
	}
	return target.Publish(s.ctx)
}

// shown returns a source's only table as CSV.
func (s *scene) shown(from string) string {
	s.Helper()
	var out strings.Builder
	s.options.Stdout = &out
	s.must(s.copy(from, "-", false))
	return out.String()
}

func (*run) Ledger() *connectors.Entry { return nil }
