package file

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors/csv"
)

// input is one file of a source.
type input struct {
	store store
	path  string
	table string
	form
	pipe *inPipe // set if it can be read only once

	// As of the snapshot:
	sampled *csv.File
	info    fs.FileInfo
}

// sample adds the file to a table, and estimates its rows.
func (in *input) sample(ctx context.Context, table *csv.Table, limit, memory int64) (rows int64, err error) {
	sample := func(text io.Reader) (err error) {
		in.sampled, err = table.Sample(ctx, in.format, in.path, text, limit)
		return err
	}
	if in.pipe != nil {
		return 0, in.pipe.peek(ctx, func(raw io.Reader) error { return in.compression.unpack(raw, memory, sample) })
	}
	f, err := in.store.Open(in.path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	if in.info, err = f.Stat(); err != nil {
		return 0, err
	}
	raw := bufio.NewReader(f)
	if err := in.compression.unpack(raw, memory, sample); err != nil {
		return 0, err
	}
	read, err := f.Seek(0, io.SeekCurrent)
	share := float64(in.info.Size()) / float64(max(read-int64(raw.Buffered()), 1))
	return int64(float64(in.sampled.Rows) * share), err
}

// interrupt ends a pipe, and any read that waits for it.
func (in *input) interrupt() {
	if in.pipe != nil {
		in.pipe.close()
	}
}

func (in *input) read(ctx context.Context, out *codec.Builder, lanes int, memory int64) error {
	read := func(raw io.Reader) error {
		return in.compression.unpack(raw, memory, func(text io.Reader) error { return in.sampled.Read(ctx, text, in.interrupt, out, lanes) })
	}
	if in.pipe != nil {
		return in.pipe.consume(ctx, read)
	}
	f, err := in.store.Open(in.path)
	if err != nil {
		return err
	}
	defer f.Close()
	err = read(f)
	// A change also explains any error, so it comes first.
	if now, statErr := f.Stat(); statErr != nil {
		return statErr
	} else if !isUnchanged(in.info, now) {
		return fmt.Errorf("%s changed while it was being read; run the copy again once nothing writes to it", in.path)
	}
	return err
}

func isUnchanged(then, now fs.FileInfo) bool {
	return os.SameFile(then, now) && then.Size() == now.Size() && then.ModTime().Equal(now.ModTime())
}
