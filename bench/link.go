package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
)

// Link says which node to send rows to.
type Link struct {
	// Node is HOST:PORT, or any penstock:// URL on that node.
	Node  string
	Shape string
	// For is about how long a run should take.
	For time.Duration
}

// Link times the round trip to a node, and rows sent to it at each compression.
// The node discards them.
func (b *Bench) Link(ctx context.Context, link Link) (result Result, err error) {
	if !strings.Contains(link.Node, "://") {
		link.Node = connectors.NodeScheme + "://" + link.Node
	}
	at, err := connectors.ParseEndpoint(link.Node)
	if err != nil || at.Scheme != connectors.NodeScheme {
		return result, connectors.Usagef("bench link takes a node's address, as HOST:PORT")
	}
	at.Path, at.URL.Path = remote.Discard, "/"+remote.Discard
	node, _, err := remote.Locate(at)
	if err != nil {
		return result, err
	}
	trips, err := b.Engine.Client(&engine.Job{}).RoundTrips(ctx, node, 9)
	if err != nil {
		return result, err
	}
	slices.Sort(trips)
	shape, trip := cmp.Or(link.Shape, "lineitem"), trips[len(trips)/2]
	result.Title, result.RoundTripMS = fmt.Sprintf("Sending rows of %s to the node at %s", shape, node.Address), trip.Seconds()*1000

	var settings []setting
	for _, compress := range []remote.Compress{"none", "fast", "best", "auto"} {
		rows := 100.0
		settings = append(settings, setting{"--compress " + string(compress), func(ctx context.Context) (engine.Report, float64, error) {
			// The rows grow until a run is long enough, and then stay for the next.
			for {
				report := b.Engine.Copy(ctx, engine.Job{
					Source: fmt.Sprintf("gen:%s?rows=%.0f", shape, rows), Targets: []string{at.URL.String()},
					Compress: compress, Rate: b.Rate, Trial: true,
				}, nil)
				if !report.OK {
					return report, 0, failure(report)
				}
				// The node's clock starts a round trip before the first row can come.
				took := max(report.Targets[0].Status.Tried-trip, time.Microsecond)
				if took >= link.For/2 {
					return report, took.Seconds(), nil
				}
				rows *= min(float64(link.For)/float64(took), 16)
			}
		}})
	}
	return b.compare(ctx, result, settings)
}
