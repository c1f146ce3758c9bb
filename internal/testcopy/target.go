package testcopy

import (
	"context"
	"slices"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// target is its own loader.
type target struct {
	*Memory
	lanes  int
	staged []*Table
}

func domain(c connectors.Column) codec.Domain {
	return codec.Domain{Type: c.Type, Declared: c.Type.String(), NotNull: c.NotNull}
}

func (t *target) Inspect(_ context.Context, names []connectors.TableName) ([]*connectors.Existing, error) {
	existing := make([]*connectors.Existing, len(names))
	for i, name := range names {
		if table := t.Table(name.String()); table != nil {
			existing[i] = &connectors.Existing{HasRows: len(table.Rows) > 0}
			for _, c := range table.Columns {
				existing[i].Columns = append(existing[i].Columns, connectors.ExistingColumn{Name: c.Name, Domain: domain(c), Required: c.NotNull})
			}
		}
	}
	return existing, nil
}

func (t *target) Prepare(_ context.Context, loads []*connectors.Load) (connectors.Prepared, error) {
	for _, load := range loads {
		staged := &Table{Table: load.Table}
		if load.Existing == nil {
			for _, c := range load.Columns {
				load.Domains = append(load.Domains, domain(c))
			}
		} else if !load.Replace {
			staged.Rows = slices.Clone(t.Table(load.Name.String()).Rows)
		}
		t.staged = append(t.staged, staged)
	}
	return connectors.Prepared{Loaders: t.lanes}, nil
}

func (t *target) Loader(context.Context) (connectors.Loader, error) { return t, nil }
func (t *target) Finish(ctx context.Context, _ int) error           { return t.step(ctx, BeforeFinish) }
func (t *target) Close() error                                      { return nil }

func (t *target) Load(ctx context.Context, table int, batches connectors.Batches) (int64, error) {
	var rows [][]string
	for {
		b, err := batches.Next(ctx)
		if err != nil {
			return 0, err
		} else if b == nil {
			break
		} else if err := t.step(ctx, BeforeBatch); err != nil {
			return 0, err
		}
		for row := range b.Rows {
			values := make([]string, len(b.Columns))
			for i := range b.Columns {
				if values[i] = Null; b.Columns[i].Marks[row] != codec.Null {
					values[i] = string(b.Columns[i].AppendText(nil, row))
				}
			}
			rows = append(rows, values)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.staged[table].Rows = append(t.staged[table].Rows, rows...)
	return int64(len(rows)) + t.Miscount, nil
}

func (t *target) Publish(ctx context.Context) error {
	if err := t.step(ctx, BeforePublish); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, table := range t.staged {
		t.tables[table.Name.String()] = table
	}
	return nil
}
