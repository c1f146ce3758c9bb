package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math/bits"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/codec/digest"
	"github.com/penstock/penstock/connectors"
)

// A verdict names this many of a table's rows.
const mostDifferences = 20

// Verdict is how targets compare with their source.
type Verdict struct {
	// OK says that every table of every target is equal.
	OK        bool            `json:"ok"`
	Exit      int             `json:"exit"`
	Error     string          `json:"error,omitempty"`
	Seconds   float64         `json:"seconds"`
	LinkBytes int64           `json:"link_bytes"`
	Targets   []TargetVerdict `json:"targets"`
}

// TargetVerdict is one target of a Verdict.
type TargetVerdict struct {
	Target string         `json:"target"`
	OK     bool           `json:"ok"`
	Error  string         `json:"error,omitempty"`
	Tables []TableVerdict `json:"tables"`
}

// TableVerdict is one table of one target.
type TableVerdict struct {
	Table      string `json:"table"`
	Equal      bool   `json:"equal"`
	SourceRows int64  `json:"source_rows"`
	TargetRows int64  `json:"target_rows"`
	// Lacks says what table or columns the target does not have.
	Lacks string `json:"lacks,omitempty"`
	// Differing counts the rows that were found to differ, which are all unless More is set.
	Differing   int64        `json:"differing,omitempty"`
	More        bool         `json:"more,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
}

// Difference is a row that is "missing" from the target, "extra" there, or "changed".
type Difference struct {
	Key     string   `json:"key"`
	Kind    string   `json:"kind"`
	Columns []string `json:"columns,omitempty"`
}

// Verify compares the tables that a job would copy with those that its targets have.
func (e *Engine) Verify(ctx context.Context, job Job) Verdict {
	c, v := e.newCopying(job), Verdict{Targets: []TargetVerdict{}}
	err := cmp.Or(job.checkVerify(e.Drivers), c.resolveSource())
	for _, text := range job.Targets {
		d, wrong := c.locate(text, false)
		c.targets, err = append(c.targets, d), cmp.Or(err, wrong)
	}
	for err == nil {
		if v.Targets, err = c.verify(ctx); !errors.Is(err, connectors.ErrGuessedWrong) || c.surveyed {
			break
		}
		c.surveyed, err = true, nil
	}
	for _, target := range v.Targets {
		if target.Error != "" && err == nil {
			err = errors.New("target " + target.Target + ": " + target.Error)
		} else if !target.OK {
			v.Exit = ExitDiffers
		}
	}
	if failed := Failed(err); err != nil {
		v.Exit, v.Error = failed.Exit, failed.Error
	}
	v.OK, v.Seconds, v.LinkBytes = v.Exit == ExitDone, time.Since(c.start).Round(time.Millisecond).Seconds(), c.client.Traffic().Bytes
	return v
}

func (c *copying) verify(ctx context.Context) (verdicts []TargetVerdict, err error) {
	half := cmp.Or(c.engine.Memory, DefaultMemory) / 2
	c.room, verdicts = NewRoom(half, 1, false), []TargetVerdict{}
	defer c.closeFeed()
	if err := c.snapshot(ctx); err != nil {
		return verdicts, err
	}
	for _, d := range c.targets {
		verdict, err := c.verifyTarget(ctx, d.at, NewRoom(half, 1, false))
		if _, ofSource := errors.AsType[sourceError](err); ofSource || errors.Is(err, connectors.ErrGuessedWrong) || errors.Is(err, connectors.ErrUsage) {
			return verdicts, err
		} else if err != nil {
			verdict.Error = err.Error()
		}
		verdict.OK = err == nil && !slices.ContainsFunc(verdict.Tables, func(t TableVerdict) bool { return !t.Equal })
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}

type sourceError struct{ error }

func (s sourceError) Unwrap() error { return s.error }

// pair is a table that both sides have.
type pair struct {
	verdict *TableVerdict
	// sides has the source's comparison, and the target's.
	sides [2]connectors.Comparison
	names []string
}

func (c *copying) verifyTarget(ctx context.Context, at connectors.Endpoint, room connectors.Room) (TargetVerdict, error) {
	verdict := TargetVerdict{Target: at.String(), Tables: []TableVerdict{}}
	target, err := c.engine.openFeed(ctx, c.client, at, connectors.Selection{
		Exact: tableNames(c.plan.Tables), Where: c.job.TargetWhere, Survey: c.surveyed, Readers: c.job.Parallel, Stall: c.job.stall(),
	}, room)
	if err != nil {
		return verdict, err
	}
	defer target.Close()
	verdict.Tables = make([]TableVerdict, len(c.plan.Tables))
	var pairs []pair
	for i, from := range c.plan.Tables {
		verdict.Tables[i] = TableVerdict{Table: from.SourceName(), Lacks: "the table " + from.Name.String()}
		if n := len(pairs); !slices.Contains(target.Contents().Missing, from.Name) && n < len(target.Contents().Tables) {
			pairs = append(pairs, pairUp(&verdict.Tables[i], [2]int{i, n}, from, target.Contents().Tables[n]))
		}
	}
	compare := func(pairs ...pair) (summaries [2][]connectors.Summary, err error) {
		group, ctx := errgroup.WithContext(ctx)
		for side, feed := range []connectors.Feed{c.feed, target} {
			var tables []connectors.Comparison
			for _, p := range pairs {
				tables = append(tables, p.sides[side])
			}
			group.Go(func() (err error) {
				if summaries[side], err = feed.Compare(ctx, tables); err != nil && side == 0 {
					return sourceError{c.inSource(err)}
				}
				return err
			})
		}
		return summaries, group.Wait()
	}
	if pairs == nil {
		return verdict, nil
	}
	summaries, err := compare(pairs...)
	for i := 0; err == nil && i < len(pairs); i++ {
		if p := pairs[i]; !p.chooseBuckets(summaries[0][i], summaries[1][i]) {
			continue
		} else if c.source.IsPipe() || at.IsPipe() { // which cannot be read again, to name the rows
			p.verdict.More = true
		} else {
			var lists [2][]connectors.Summary
			if lists, err = compare(p); err == nil {
				p.nameRows(lists[0][0], lists[1][0])
			}
		}
	}
	return verdict, err
}

// pairUp matches columns by name. Rows are matched on the source's key, or else on the target's.
func pairUp(verdict *TableVerdict, places [2]int, from, to connectors.Table) pair {
	p, theirs := pair{verdict: verdict}, to.ColumnNames(strings.Clone)
	p.sides[0].Table, p.sides[1].Table = places[0], places[1]
	var lacking []string
	for i, c := range from.Columns {
		at := findColumn(theirs, c.Name)
		if at < 0 {
			lacking = append(lacking, c.Name)
			continue
		}
		declared := to.Columns[at].Native.Type
		if to.Columns[at].Native.System == connectors.SQLite {
			declared = "" // which is only a guess there too
		}
		form := formFor(c, to.Columns[at].Type, declared)
		// A copy may load 007 into a column of integers, but the two sides are then not equal.
		form.AnySpelling = form.AnySpelling && form.Type.Kind == codec.Bool
		p.names = append(p.names, c.Name)
		p.sides[0].Fields = append(p.sides[0].Fields, digest.Field{Column: i, Form: form})
		p.sides[1].Fields = append(p.sides[1].Fields, digest.Field{Column: at, Form: form})
	}
	if verdict.Lacks = ""; lacking != nil {
		verdict.Lacks = "the columns " + strings.Join(lacking, ", ")
	}
	for side, key := range [][]int{from.PrimaryKey, to.PrimaryKey} {
		var fields []int
		for _, column := range key {
			fields = append(fields, slices.IndexFunc(p.sides[side].Fields, func(f digest.Field) bool { return f.Column == column }))
		}
		if fields != nil && !slices.Contains(fields, -1) {
			p.sides[0].Key, p.sides[1].Key = pick(p.sides[0].Fields, fields), pick(p.sides[1].Fields, fields)
			break
		}
	}
	return p
}

func bucketsOf(s connectors.Summary) (buckets []digest.Sum) {
	for rest := s.Buckets; len(rest) >= digest.Size; rest = rest[digest.Size:] {
		buckets = append(buckets, digest.From(rest))
	}
	if bits.OnesCount(uint(len(buckets))) != 1 { // as no node should send
		return []digest.Sum{digest.Total(buckets)}
	}
	return buckets
}

// chooseBuckets reports whether rows differ, and then asks for as many of their buckets as can be listed.
func (p *pair) chooseBuckets(source, target connectors.Summary) (differ bool) {
	ours, theirs := bucketsOf(source), bucketsOf(target)
	ours, theirs = foldBuckets(ours, len(theirs)), foldBuckets(theirs, len(ours))
	// Where one side has few rows, a bucket has too many of the other's. Any part of it will then do.
	parts := max(bucketsFor(max(source.Rows, target.Rows))/len(ours), 1)
	rowsEach := max(source.Rows, target.Rows)/int64(len(ours)*parts) + 1
	most := int(max(int64(mostListed(len(p.names)))*3/4/rowsEach, 1))
	if max(source.Rows, target.Rows) <= int64(mostListed(len(p.names))) {
		most = len(ours) * parts
	}
	var list []int
	for i := range len(ours) * parts {
		if ours[i%len(ours)] != theirs[i%len(ours)] {
			list = append(list, i)
		}
	}
	v := p.verdict
	v.SourceRows, v.TargetRows, v.Equal, v.More = source.Rows, target.Rows, list == nil && source.Rows == target.Rows && v.Lacks == "", len(list) > most
	for side := range p.sides {
		p.sides[side].List, p.sides[side].Among = list[:min(len(list), most)], len(ours)*parts
	}
	return list != nil
}

func (p *pair) nameRows(source, target connectors.Summary) {
	// Equal rows cancel out, however often each comes.
	surplus := map[digest.Sum]int{}
	for _, row := range source.Listed {
		surplus[row.Hash]++
	}
	var extra []connectors.ListedRow
	byKey := map[digest.Sum][]int{}
	for _, row := range target.Listed {
		if surplus[row.Hash]--; surplus[row.Hash] < 0 {
			byKey[row.Key], extra = append(byKey[row.Key], len(extra)), append(extra, row)
		}
	}
	var found []Difference
	changed := map[int]bool{}
	for _, row := range source.Listed {
		if surplus[row.Hash] <= 0 {
			continue
		}
		if surplus[row.Hash]--; len(byKey[row.Key]) > 0 {
			at := byKey[row.Key][0]
			byKey[row.Key], changed[at] = byKey[row.Key][1:], true
			found = append(found, Difference{Key: row.Shown, Kind: "changed", Columns: p.differingColumns(row.Fields, extra[at].Fields)})
		} else if !target.Cut {
			found = append(found, Difference{Key: row.Shown, Kind: "missing"})
		}
	}
	for at, row := range extra {
		if !changed[at] && !source.Cut {
			found = append(found, Difference{Key: row.Shown, Kind: "extra"})
		}
	}
	slices.SortFunc(found, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key))
	})
	v := p.verdict
	v.Differing, v.Differences, v.More = int64(len(found)), found[:min(len(found), mostDifferences)], v.More || source.Cut || target.Cut
}

func (p *pair) differingColumns(ours, theirs []byte) (names []string) {
	for i := 0; 2*i+2 <= min(len(ours), len(theirs), 2*len(p.names)); i++ {
		if !bytes.Equal(ours[2*i:2*i+2], theirs[2*i:2*i+2]) {
			names = append(names, p.names[i])
		}
	}
	return names
}

func (j Job) checkVerify(drivers connectors.Drivers) error {
	if len(j.Targets) == 0 {
		return connectors.Usagef("verify needs a source and at least one target, as in: penstock verify data.csv data.db")
	}
	j.TargetWhere = "" // which needs no mode here
	return j.check(drivers)
}
