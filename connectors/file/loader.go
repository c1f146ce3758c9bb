package file

import (
	"context"
	"io"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/csv"
)

// loader is a target's only loader. It spreads its work over the lanes.
type loader struct {
	target  *target
	lanes   int
	packers packers
}

func (t *target) Loader(context.Context) (connectors.Loader, error) {
	laneBytes := int64(csv.LaneBytes)
	if t.compression != uncompressed {
		laneBytes += packerBytes
	}
	l := &loader{target: t, lanes: t.options.LanesWithin(laneBytes)}
	var err error
	l.packers, err = t.compression.newPackers(l.lanes)
	return l, err
}

func (l *loader) Load(ctx context.Context, table int, batches connectors.Batches) (rows int64, err error) {
	o := l.target.outputs[table]
	o.started = true
	write := func(to io.Writer) error {
		return l.packers.pack(ctx, to, func(to io.Writer) (err error) {
			rows, err = o.writer.Write(ctx, to, batches, l.lanes)
			return err
		})
	}
	if o.file != nil {
		err = write(o.file)
	} else {
		err = writePipe(ctx, l.target.options.Stdout, write)
	}
	return rows, err
}

// Finish gives a table without rows its header.
func (l *loader) Finish(ctx context.Context, table int) (err error) {
	if !l.target.outputs[table].started {
		_, err = l.Load(ctx, table, nil)
	}
	return err
}

func (l *loader) Close() error { return nil }
