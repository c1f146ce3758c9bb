package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

func numbered(rows int) string {
	text := []byte("id,name\n")
	for i := range rows {
		text = fmt.Appendf(text, "%d,n%x\n", 1_000_000+i, uint32(i*2654435761)|1<<31)
	}
	return string(text)
}

func TestFoldersAndGlobs(t *testing.T) {
	s := newScene(t, map[string]string{
		"in/a.CSV": "x\n1\n", "in/b[1].tsv": "x\ty\n", "in/.hidden.csv": "x\n", "in/notes.txt": "", "in/sub.csv/c.csv": "x\n",
		"2030/t.csv": "id,name\n1,ash\n", "2031/t.csv": "NAME;id;age\nelm;2.5;7\n", "2031/u.csv": "other\n1\n",
	})
	s.must(s.copy("in", "out/", false))
	s.equal(s.text("out/a.csv")+s.text("out/b[1].csv"), "x\n1\nx,y\n")
	s.equal(s.shown("in/b[1].tsv"), "x,y\n")
	s.equal(s.shown("in/?.*"), "x\n1\n")
	s.equal(s.shown("20*/t.csv"), "id,name,age\n1,ash,\n2.5,elm,7\n")
	s.refused(s.copy("2031?table=all", "all.csv", false), "shares no column")
	s.refused(s.copy("in/*.txt", "all.csv", false), "found no .csv")
	s.refused(s.copy("gone.csv", "all.csv", false), "gone.csv does not exist")
	s.must(s.copy("in/a.CSV", "in/a.csv.gz", false))
	s.refused(s.copy("in", "twice/", false), "would both be table a")
	s.refused(s.copy("in/a.*?table=all", "twice/", false), "may hold the same rows")
}

func TestCompressedFiles(t *testing.T) {
	text := numbered(150_000)
	for _, path := range []string{"t.csv.gz", "t.TSV.ZST"} {
		s := newScene(t, map[string]string{"in.csv": text, "head.csv": "a,b\n1,2\n"})
		s.must(s.copy("in.csv", path, false))
		s.equal(s.shown(path), text)
		_, snapshot, err := s.snapshot(path)
		if s.must(err); snapshot.Tables[0].EstimatedRows < 120_000 || snapshot.Tables[0].EstimatedRows > 180_000 {
			t.Errorf("%s: estimated %d rows", path, snapshot.Tables[0].EstimatedRows)
		}
		s.must(os.Truncate(path, int64(len(s.text(path))-1)))
		s.refused(s.copy(path, "out.csv", false), "cut short")

		s.must(s.copy("head.csv", path, true))
		for size := len(s.text(path)) - 1; size >= 0; size-- {
			s.must(os.Truncate(path, int64(size)))
			s.refused(s.copy(path, "out.csv", false), "cut short")
		}
	}
}

func TestWrongGuess(t *testing.T) {
	text := numbered(100_000) + "007,x\n"
	s := newScene(t, map[string]string{"t.csv": text})
	if err := s.copy("t.csv", "out.csv", false); !errors.Is(err, connectors.ErrGuessedWrong) {
		t.Errorf("from a file: got %v", err)
	}
	s.request.Survey = true
	s.equal(s.shown("t.csv"), text)

	s.options.Stdin, s.options.Memory = strings.NewReader(text), 1<<20
	err := s.copy("stdin:csv", "out.csv", false)
	if s.refused(err, "--cast stdin.id=text"); errors.Is(err, connectors.ErrGuessedWrong) {
		t.Error("a pipe asks to be read again")
	}
}

func TestPipeIsReadPastItsSample(t *testing.T) {
	s, text := newScene(t, nil), numbered(150_000)
	s.options.Stdin, s.options.Memory = strings.NewReader(text), 1<<20
	s.equal(s.shown("-"), text)
}

func TestStuckPipesEndWithTheContext(t *testing.T) {
	for _, route := range [][2]string{{"-", "out.csv"}, {"t.csv", "-"}} {
		s := newScene(t, map[string]string{"t.csv": numbered(100_000)})
		var cancel context.CancelFunc
		s.ctx, cancel = context.WithCancel(s.ctx)
		stuck := stuckPipe{cancel, t.Context()}
		s.options.Stdin, s.options.Stdout = stuck, stuck
		if err := s.copy(route[0], route[1], false); !errors.Is(err, context.Canceled) {
			t.Errorf("%v: got %v", route, err)
		}
	}
}

// stuckPipe calls reached, and then blocks until the test ends.
type stuckPipe struct {
	reached func()
	test    context.Context
}

func (p stuckPipe) Write(b []byte) (int, error) { return p.Read(b) }

func (p stuckPipe) Read([]byte) (int, error) {
	p.reached()
	<-p.test.Done()
	return 0, io.ErrClosedPipe
}

func TestChangedFileIsRefused(t *testing.T) {
	s := newScene(t, map[string]string{"t.csv": "a\n1\n2\n"})
	source, snapshot, err := s.snapshot("t.csv")
	s.must(err)
	s.must(os.Truncate("t.csv", 4))
	_, err = s.read(source, snapshot, snapshot.Chunks[0])
	s.refused(err, "changed while")
}

func TestWrongUsage(t *testing.T) {
	s := newScene(t, map[string]string{"t.csv": "a\n", "u.csv": "a\n", "t.txt": "a\n"})
	for _, c := range [][3]string{
		{"-", "o.csv", "standard input"}, {"t.csv", "stdout:csv", "standard output"}, {"stdout:csv", "o.csv", "only be a target"},
		{"t.csv", "stdin:csv", "only be a source"}, {"t.txt", "o.csv", "format=csv"}, {"t.csv", "o.csv?format=xls", "csv or tsv"},
		{"t.csv?delimeter=;", "o.csv", "no option"}, {"*.csv", "out/o.csv.gz", "{table}.csv.gz"}, {"[", "o.csv", "pattern"},
	} {
		err := s.copy(c[0], c[1], false)
		if s.refused(err, c[2]); !errors.Is(err, connectors.ErrUsage) {
			t.Errorf("%v: %v is not a usage error", c, err)
		}
	}
	s.equal(s.tree(), "t.csv t.txt u.csv")
}

func TestFilesOfOneTable(t *testing.T) {
	s := newScene(t, map[string]string{
		"1.csv": "id,Unit Price\n1,2\nbad\n", "2.csv": "unit_price;ID\n3;4\n5;6;7\n", "3.csv": "id\n8\n", "4.csv": "id\n9\n", "5.csv": "",
	})
	var rejects []string
	s.request.Reject = func(table int, reject connectors.Reject) error {
		rejects = append(rejects, fmt.Sprint(table, " ", reject.Place, ": ", reject.Raw))
		return nil
	}
	s.equal(s.shown("*.csv?table=t"), "id,Unit Price\n1,2\n4,3\n8,\n9,\n")
	s.equal(strings.Join(rejects, " / "), "0 1.csv, line 3: bad / 0 2.csv, line 3: 5;6;7")
	_, snapshot, err := s.snapshot("*.csv?table=t")
	s.must(err)
	s.equal(strings.Join(snapshot.Notes, " / "), "3.csv, like 1 more of the files, has no column Unit Price, so its rows hold NULL there / 5.csv is empty")
	s.refused(errors.New(strings.Join(snapshot.Caveats, "")), "not one snapshot")
	s.request.Limit = 3
	s.equal(s.shown("*.csv?table=t"), "id,Unit Price\n1,2\n4,3\n8,\n")
}

func TestTypeChangesInTheLastFile(t *testing.T) {
	text := numbered(100_000)
	s := newScene(t, map[string]string{"1.csv": text, "2.csv": text + "2.5,x\n"})
	if err := s.copy("*.csv?table=t", "out/t.csv", false); !errors.Is(err, connectors.ErrGuessedWrong) {
		t.Errorf("got %v", err)
	}
	s.request.Survey = true
	s.equal(s.shown("*.csv?table=t"), text+strings.TrimPrefix(text, "id,name\n")+"2.5,x\n")
}

func TestPipeThatStaysOpenDoesNotHoldTheReader(t *testing.T) {
	s, text := newScene(t, nil), numbered(70_000)
	stalled := make(chan struct{})
	s.options.Memory, s.options.Stdin = 1<<20, io.MultiReader(strings.NewReader(text), stuckPipe{func() { close(stalled) }, t.Context()})
	source, snapshot, err := s.snapshot("-")
	s.must(err)
	enough := errors.New("enough")
	out := codec.NewBuilder(s.ctx, flowctl.NewBudget(1<<30), snapshot.Tables[0].Types(), 1<<20, func(b *codec.Batch) error {
		b.Release()
		<-stalled // another lane now waits for the pipe
		return enough
	})
	reader, err := source.Reader(s.ctx)
	if s.must(err); !errors.Is(reader.Read(s.ctx, snapshot.Chunks[0], out), enough) {
		t.Error("the builder's error did not come back")
	}

	s.request.Limit = 2
	s.options.Stdin = io.MultiReader(strings.NewReader(numbered(10_000)), stuckPipe{func() {}, t.Context()})
	s.equal(s.shown("-"), numbered(2))
}
