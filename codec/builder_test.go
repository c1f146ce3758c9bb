package codec

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/penstock/penstock/flowctl"
)

const (
	testBatchBytes = 64 << 10
	testBudget     = 1 << 20
)

var idAndBytes = []Type{{Kind: Int, Bits: 64}, {Kind: Bytes}}

// checkedBudget fails the test unless all memory is back at its end.
func checkedBudget(t *testing.T) *flowctl.Budget {
	budget, buffers := flowctl.NewBudget(testBudget), flowctl.Outstanding()
	t.Cleanup(func() {
		if leaked := flowctl.Outstanding() - buffers; leaked != 0 {
			t.Fatalf("%d buffers leaked", leaked)
		}
		if err := budget.Acquire(context.Background(), testBudget); err != nil {
			t.Error(err)
		}
	})
	return budget
}

func TestBuilderCutsByBytes(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 0))
	for name, size := range map[string]func(row int) int{
		"empty":       func(int) int { return 0 },
		"even":        func(int) int { return 100 },
		"random":      func(int) int { return r.IntN(500) },
		"growing":     func(row int) int { return row / 20 },
		"late start":  func(row int) int { return min(row/10_000, 1) * 300 },
		"rarely any":  func(row int) int { return max(row%5000-4997, 0) * 10_000 },
		"a huge one":  func(row int) int { return 50 + max(1-max(row-7000, 7000-row), 0)*2*testBudget },
		"huge begins": func(row int) int { return 50 + max(1-row, 0)*2*testBudget },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var sizes []int
				var rows, batches, total int
				w := NewBuilder(t.Context(), checkedBudget(t), idAndBytes, testBatchBytes, func(b *Batch) error {
					defer b.Release()
					for row := range b.Rows {
						if b.Columns[0].Words[row] != int64(rows) || bytes.Count(b.Columns[1].Bytes(row), []byte{byte(rows)}) != sizes[rows] {
							t.Fatalf("row %d differs", rows)
						}
						rows++
					}
					if b.Rows > 1 && b.Size() > testBatchBytes*5/4 || b.Size() > cap(b.buffer.B) {
						t.Errorf("%d rows take %d bytes", b.Rows, b.Size())
					}
					batches, total = batches+1, total+min(b.Size(), testBatchBytes)
					return nil
				})
				for number := range 20_000 {
					sizes = append(sizes, size(number))
					b, row, err := w.Row(sizes[number])
					if err != nil {
						t.Fatal(err)
					}
					b.Columns[0].Words[row] = int64(number)
					b.SetBytes(1, row, bytes.Repeat([]byte{byte(number)}, sizes[number]))
				}
				if err := w.Flush(); err != nil || rows != 20_000 || total/batches < testBatchBytes/3 {
					t.Errorf("%d rows in %d batches of %d bytes, %v", rows, batches, total/batches, err)
				}
			})
		})
	}
}

func TestBuilderKeepsToMaxRows(t *testing.T) {
	most := 0
	w := NewBuilder(t.Context(), flowctl.NewBudget(8<<20), idAndBytes[:1], 4<<20, func(b *Batch) error {
		most = max(most, b.Rows)
		b.Release()
		return nil
	})
	defer w.Discard()
	for range 2 * MaxRows {
		if _, _, err := w.Row(0); err != nil {
			t.Fatal(err)
		}
	}
	if most == 0 || most > MaxRows {
		t.Errorf("a batch has %d rows", most)
	}
}

func TestBuilderWaitsForTheLastHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		emitted, ended := make(chan *Batch, 2), make(chan error)
		w := NewBuilder(ctx, checkedBudget(t), idAndBytes, testBatchBytes, func(b *Batch) error {
			emitted <- b
			return nil
		})
		go func() {
			var err error
			for err == nil {
				_, _, err = w.Row(testBudget)
			}
			ended <- err
		}()
		first := <-emitted
		first.Retain()
		first.Release()
		if synctest.Wait(); len(emitted) > 0 {
			t.Error("a batch was made while the budget was held")
		}
		first.Release()
		defer (<-emitted).Release()
		if cancel(); !errors.Is(<-ended, context.Canceled) {
			t.Error("the wait did not end with its context")
		}
	})
}

func TestBuilderGivesMemoryBackOnFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refused := errors.New("refused")
		w := NewBuilder(t.Context(), checkedBudget(t), idAndBytes, testBatchBytes, func(b *Batch) error {
			b.Release()
			return refused
		})
		if err := errors.Join(w.Expect(10), w.Flush()); err != nil {
			t.Errorf("a batch without rows was emitted: %v", err)
		}
		if _, _, err := w.Row(MaxRecord + 1); err == nil {
			t.Error("a row beyond the limit was taken")
		}
		if _, _, err := w.Row(10); err != nil || w.Flush() != refused {
			t.Errorf("the error of emit was lost, or %v", err)
		}
		if _, _, err := w.Row(10); err != nil {
			t.Error(err)
		}
		w.Discard()
	})
}
