package engine

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/codec/digest"
	"github.com/penstock/penstock/connectors"
)

const (
	// A loader commits this often, which is the most work that a fault costs it.
	runTime = time.Second
	// A reading that matches the ledger has at most about this many pieces that the
	// ledger lacks before the last that it has: those that readers and queues held.
	mostGaps = 512
)

// ledgerRow is the value of the entry that is committed with a run's rows.
type ledgerRow struct {
	Rows int64 `json:"rows"`
	// Pieces has 8 bytes for each.
	Pieces []byte     `json:"pieces"`
	Audit  digest.Sum `json:"audit,omitzero"`
}

func (r *ledgerRow) add(piece connectors.Piece) {
	r.Rows, r.Pieces = r.Rows+int64(piece.Rows), binary.LittleEndian.AppendUint64(r.Pieces, piece.ID)
}

func (r *ledgerRow) entry(table connectors.TableName) *connectors.Entry {
	return &connectors.Entry{Table: table, Key: connectors.StagedKey + "/" + strings.ToLower(rand.Text()), Value: asJSON(r)}
}

// asJSON is for our own types, which always marshal.
func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func hashOf(value any) string { return fmt.Sprintf("%x", xxh3.HashString128(asJSON(value)).Bytes()) }

// signature changes if a table that was staged before is not what this load would stage.
func signature(load *connectors.Load) string {
	table, was := load.Table, ""
	table.EstimatedRows, table.EstimatedBytes, table.Columns = 0, 0, slices.Clone(table.Columns)
	for i := range table.Columns {
		c := &table.Columns[i]
		if c.Native.Detail = ""; c.Identity != nil { // both hold a sequence's position
			c.Identity = &connectors.Identity{}
		}
	}
	if load.Existing != nil {
		was = load.Existing.Definition
	}
	return hashOf([]any{table, was, load.Audit != nil})
}

// ledger is the pieces that a staged table had when the copy began. Since a piece's
// ID comes from its rows, a table that meets them all again is as if loaded now.
type ledger struct {
	// held is sorted, and unmet counts those that have not come again.
	held  []uint64
	unmet int
	// gaps counts the other pieces that came while some were unmet.
	gaps int
}

var errStale = connectors.Classed(connectors.ErrStale, errors.New("the source no longer has the rows that an earlier try loaded"))

// meet reports whether the table has a piece's rows already.
func (l *ledger) meet(item connectors.Item) (held bool, err error) {
	if _, held = slices.BinarySearch(l.held, item.Piece.ID); held {
		l.unmet--
	} else if item.Batch == nil {
		return false, errors.New("the source left out rows that the target lacks")
	} else if l.gaps++; l.unmet > 0 && l.gaps > mostGaps {
		return false, errStale
	}
	return held, nil
}

// blameStale takes an error for a sign of stale rows, if a table may have some: a
// changed row collides with its former self. A true one will come again.
func (l *loading) blameStale(err error) error {
	if err == nil || errors.Is(err, connectors.ErrTransient) || errors.Is(err, connectors.ErrStopped) || errors.Is(err, context.Canceled) {
		return err
	}
	for i := range l.tables {
		if t := &l.tables[i]; t.ledger.unmet > 0 && t.ledger.gaps > 0 {
			l.stale, err = append(l.stale, t.Name), errStale
		}
	}
	return err
}

// markResumable tells each load whether it may take over staged rows.
func markResumable(loads []*connectors.Load, entries []connectors.Entry, anew []connectors.TableName) {
	staged := map[connectors.TableName]string{}
	for _, e := range entries {
		if e.Key == connectors.StagedKey {
			staged[e.Table] = e.Value
		}
	}
	for _, load := range loads {
		load.Resume = staged[load.Name] != "" && staged[load.Name] == signature(load) && !slices.Contains(anew, load.Name)
	}
}

// openLedgers reads those of the tables that were taken over, and starts the others.
// It comes after Prepare, since only then can the earlier copy add no more.
func (l *loading) openLedgers(ctx context.Context, journal connectors.Journal, signatures []string) error {
	var erase, put []connectors.Entry
	resumed, names := map[connectors.TableName]*tableWork{}, []connectors.TableName(nil)
	for i := range l.tables {
		t := &l.tables[i]
		if t.ledgered = t.Resumable; t.Kept > 0 {
			resumed[t.Name], names = t, append(names, t.Name)
		} else if t.Resumable {
			header := connectors.Entry{Table: t.Name, Key: connectors.StagedKey, Value: signatures[i]}
			erase, put = append(erase, header), append(put, header)
		}
	}
	if put != nil {
		if err := journal.Record(ctx, erase, put); err != nil {
			return err
		}
	}
	if names == nil {
		return nil
	}
	entries, err := journal.Recall(ctx, names)
	if err != nil {
		return err
	}
	for _, e := range entries {
		var row ledgerRow
		if t := resumed[e.Table]; strings.HasPrefix(e.Key, connectors.StagedKey+"/") && json.Unmarshal([]byte(e.Value), &row) == nil {
			t.stored, t.audited = t.stored+row.Rows, t.audited.Plus(row.Audit)
			for ; len(row.Pieces) >= 8; row.Pieces = row.Pieces[8:] {
				t.ledger.held = append(t.ledger.held, binary.LittleEndian.Uint64(row.Pieces))
			}
		}
	}
	for _, t := range resumed {
		slices.Sort(t.ledger.held)
		if t.ledger.unmet = len(t.ledger.held); t.stored != t.Kept {
			l.stale = append(l.stale, t.Name)
		}
	}
	if l.stale != nil {
		return errStale
	}
	return nil
}
