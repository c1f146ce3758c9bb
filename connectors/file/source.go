package file

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/csv"
)

// sampleBytes is how much of each file its types are guessed from.
const sampleBytes = 1 << 20

// source is some files, each of which is one chunk.
type source struct {
	options connectors.Options
	inputs  []*input
	byTable map[string][]int // indexes of inputs
	readers int
}

func (s *source) List(context.Context) (listing connectors.Listing, _ error) {
	for i, in := range s.inputs {
		if s.byTable[in.table][0] == i {
			listing.Tables = append(listing.Tables, connectors.TableName{Name: in.table})
		}
	}
	return listing, nil
}

func (s *source) Snapshot(ctx context.Context, request connectors.Request) (connectors.Snapshot, error) {
	var snapshot connectors.Snapshot
	for index, name := range request.Tables {
		files := s.byTable[name.Name]
		if len(files) == 0 {
			return snapshot, fmt.Errorf("no file holds table %s", name)
		}
		table := connectors.Table{Name: name}
		guessed := &csv.Table{Name: name.Name, Once: s.isPipe(), Limit: request.Limit, KeepInvalidText: request.KeepInvalidText}
		if request.Reject != nil {
			guessed.Reject = func(reject connectors.Reject) error { return request.Reject(index, reject) }
		}
		for _, i := range files {
			rows, err := s.inputs[i].sample(ctx, guessed, s.sampleLimit(request.Survey), s.options.Memory)
			if err != nil {
				return snapshot, err
			}
			if table.EstimatedRows += rows; !s.isPipe() {
				table.EstimatedBytes += s.inputs[i].info.Size()
			}
			snapshot.Chunks = append(snapshot.Chunks, connectors.Chunk{Table: index, Part: strconv.Itoa(i)})
		}
		columns, notes, err := guessed.Settle(func(column string) bool { return request.AsText(name, column) })
		if err != nil {
			return snapshot, err
		}
		table.Columns, snapshot.FileBytes = columns, snapshot.FileBytes+table.EstimatedBytes
		snapshot.Tables, snapshot.Notes = append(snapshot.Tables, table), append(snapshot.Notes, notes...)
	}
	if s.isPipe() {
		snapshot.Caveats = []string{"a pipe whose writer fails between two rows looks complete; check the writer's exit status too"}
	} else if len(snapshot.Chunks) > 1 {
		snapshot.Caveats = []string{"several files are not one snapshot: a file that changes while it is read stops the copy, " +
			"but some may be older than others, and one that appears later is left out"}
	}
	// The files of one table are read in turn, so that its rows keep their order.
	if s.readers = 1; len(snapshot.Chunks) == len(snapshot.Tables) {
		s.readers = max(min(request.Readers, len(snapshot.Chunks), s.options.LanesWithin(csv.ReaderBytes+usualWindow)), 1)
	}
	snapshot.Readers = s.readers
	return snapshot, nil
}

// A pipe is always a source's only input.
func (s *source) isPipe() bool { return s.inputs[0].pipe != nil }

func (s *source) sampleLimit(survey bool) int64 {
	switch {
	case s.isPipe(): // it has no second chance, but its sample must be held
		return min(max(s.options.Memory/4, sampleBytes), 8*sampleBytes)
	case survey:
		return math.MaxInt64
	}
	return sampleBytes
}

func (s *source) Reader(context.Context) (connectors.Reader, error) { return reader{s}, nil }

func (s *source) Close() error {
	for _, in := range s.inputs {
		in.interrupt()
	}
	return nil
}

type reader struct{ source *source }

func (r reader) Read(ctx context.Context, chunk connectors.Chunk, out *codec.Builder) error {
	s := r.source
	index, err := strconv.Atoi(chunk.Part)
	if err != nil || index < 0 || index >= len(s.inputs) || s.inputs[index].sampled == nil {
		return fmt.Errorf("%q is not a chunk of this snapshot", chunk.Part)
	}
	in := s.inputs[index]
	err = in.read(ctx, out, s.options.Lanes, s.options.Memory/int64(s.readers))
	if in.pipe != nil && errors.Is(err, connectors.ErrGuessedWrong) {
		return fmt.Errorf("%v (a pipe cannot be read twice, so its types are guessed from its start)", err)
	}
	return err
}

func (reader) Close() error { return nil }
