// Package null is the target that counts rows and discards them.
package null

import (
	"context"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// Driver serves null:.
var Driver = connectors.Driver{
	Schemes: []string{"null"},
	OpenTarget: func(_ context.Context, at connectors.Endpoint, _ connectors.Options) (connectors.Target, error) {
		return target{}, at.CheckOptions()
	},
}

// target is its own loader.
type target struct{}

func (target) Inspect(_ context.Context, names []connectors.TableName) ([]*connectors.Existing, error) {
	return make([]*connectors.Existing, len(names)), nil
}

func (target) Prepare(_ context.Context, loads []*connectors.Load) (connectors.Prepared, error) {
	for _, load := range loads {
		load.Domains = make([]codec.Domain, len(load.Columns)) // which take any value
	}
	return connectors.Prepared{Loaders: 1}, nil
}

func (t target) Loader(context.Context) (connectors.Loader, error) { return t, nil }

func (target) Load(ctx context.Context, _ int, batches connectors.Batches) (rows int64, err error) {
	for {
		b, err := batches.Next(ctx)
		if b == nil {
			return rows, err
		}
		rows += int64(b.Rows)
	}
}

func (target) Finish(context.Context, int) error { return nil }
func (target) Publish(context.Context) error     { return nil }
func (target) Close() error                      { return nil }
