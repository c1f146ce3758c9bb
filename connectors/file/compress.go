package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/penstock/penstock/flowctl"
)

// compression is a file's last ending.
type compression string

const (
	uncompressed compression = ""
	gzipped      compression = "gz"
	zstandard    compression = "zst"
)

const (
	// usualWindow is the most that zstd needs at any level but its ultra ones.
	usualWindow = 8 << 20
	pieceBytes  = 1 << 20
	// packerBytes is a piece, its packed form and an encoder's tables.
	packerBytes = 6 << 20
)

// A reader's tables cost more than unpacking a small file does.
var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// unpack lets use read the contents of raw, within about that much memory.
func (c compression) unpack(raw io.Reader, memory int64, use func(io.Reader) error) error {
	if c == uncompressed {
		return use(raw)
	}
	in := bufio.NewReader(raw)
	u := &unpacker{compression: c}
	if _, u.err = in.Peek(1); u.err == io.EOF {
		u.err = io.ErrUnexpectedEOF // even no contents take some bytes
	}
	if u.err == nil && c == gzipped {
		members := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(members)
		u.contents, u.err = members, members.Reset(in)
	} else if u.err == nil {
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(max(memory, usualWindow))))
		if err != nil {
			return err
		}
		defer decoder.Close()
		u.contents = decoder
	}
	return use(u)
}

// unpacker words the errors of a decompressor.
type unpacker struct {
	compression
	contents io.Reader
	err      error
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	if u.err == nil {
		n, u.err = u.contents.Read(p)
	}
	switch err = u.err; {
	case err == nil || err == io.EOF:
		return n, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return n, fmt.Errorf("the .%s data is cut short; get the whole file", u.compression)
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return n, errors.New("the file was packed with a long window; raise --memory, or pipe it in through zstd -dc")
	}
	return n, fmt.Errorf("the .%s data cannot be unpacked: %w", u.compression, err)
}

// packers compress pieces side by side, each as a gzip member or zstd frame of
// its own. Any run of those is a valid file, which is also how rows are appended.
type packers []*packer

func (c compression) newPackers(lanes int) (packers, error) {
	if c == uncompressed {
		return nil, nil
	}
	crew := make(packers, lanes)
	for i := range crew {
		if c == gzipped {
			crew[i] = &packer{gzip: gzip.NewWriter(nil)}
			continue
		}
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(pieceBytes), zstd.WithZeroFrames(true))
		if err != nil {
			return nil, err
		}
		crew[i] = &packer{zstd: encoder}
	}
	return crew, nil
}

// pack compresses what write writes. With no packers, that passes as it is.
func (crew packers) pack(ctx context.Context, to io.Writer, write func(io.Writer) error) error {
	if len(crew) == 0 {
		return write(to)
	}
	r, w := io.Pipe()
	run := &packRun{from: r, to: to}
	workers := make([]flowctl.Worker, len(crew))
	for i, p := range crew {
		p.run, workers[i] = run, p
	}
	packed := make(chan error, 1)
	go func() {
		err := flowctl.InOrder(ctx, workers)
		r.CloseWithError(err)
		packed <- err
	}()
	err := write(w)
	w.CloseWithError(err)
	if packErr := <-packed; err == nil {
		return packErr
	}
	return err
}

type packRun struct {
	from    io.Reader
	to      io.Writer
	started bool
}

type packer struct {
	gzip   *gzip.Writer
	zstd   *zstd.Encoder
	run    *packRun
	piece  []byte
	packed []byte
}

func (p *packer) Take(context.Context) error {
	if p.piece == nil {
		p.piece = make([]byte, pieceBytes)
	}
	n, err := io.ReadFull(p.run.from, p.piece[:pieceBytes])
	// A first piece is packed even if empty: a file of no bytes is not valid.
	if err == io.ErrUnexpectedEOF && n > 0 || err == io.EOF && !p.run.started {
		err = nil
	}
	p.piece, p.run.started = p.piece[:n], true
	return err
}

func (p *packer) Work() error {
	if p.zstd != nil {
		p.packed = p.zstd.EncodeAll(p.piece, p.packed[:0])
		return nil
	}
	packed := bytes.NewBuffer(p.packed[:0])
	p.gzip.Reset(packed)
	_, err := p.gzip.Write(p.piece)
	err = errors.Join(err, p.gzip.Close())
	p.packed = packed.Bytes()
	return err
}

func (p *packer) Give(context.Context) error {
	_, err := p.run.to.Write(p.packed)
	return err
}

func (p *packer) Drop() {}
