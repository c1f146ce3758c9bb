package engine

import (
	"math"
	"runtime"

	"github.com/penstock/penstock/connectors"
)

const (
	// MaxLanes is the most readers, and the most loaders of each target.
	MaxLanes = 256
	// By default a server gets no more connections than this.
	mostDefaultLanes = 8
	// A server on another host has cores of its own, however few we have.
	leastDistantLanes = 4
	// ownCost is the engine's part of a row's Cost.
	ownCost = 0.4
)

// HostCost adds up what a row costs this host's cores. Source may be the zero Endpoint.
func (e *Engine) HostCost(source connectors.Endpoint, targets []connectors.Endpoint) float64 {
	cost := func(at connectors.Endpoint) connectors.Cost {
		if driver, err := e.Drivers.For(at); err == nil && at.OnThisHost() {
			return driver.Cost
		}
		return connectors.Cost{}
	}
	total := ownCost + cost(source).Read
	for _, at := range targets {
		total += cost(at).Load
	}
	return total
}

// defaultLanes is the most readers or loaders of an endpoint, if the user gave no number.
func defaultLanes(at connectors.Endpoint) int {
	lanes := min(runtime.GOMAXPROCS(0), mostDefaultLanes)
	if !at.OnThisHost() {
		return max(lanes, leastDistantLanes)
	}
	return lanes
}

// defaultLoaders gives a server on this host that sorts its keys only its share
// of the cores. A loader without a core adds no speed, and mixes the order of the
// rows, which makes that sort slower. That is not so with wide rows, which cost
// far more to store than to read or to sort.
func defaultLoaders(at connectors.Endpoint, driver connectors.Driver, hostCost float64, tables []connectors.Table) int {
	const wideRowBytes = 512
	var rows, bytes int64
	for _, table := range tables {
		rows, bytes = rows+table.EstimatedRows, bytes+table.EstimatedBytes
	}
	if !at.OnThisHost() || !driver.SortsKeys || rows > 0 && bytes > max(rows*wideRowBytes, 16<<20) {
		return defaultLanes(at)
	}
	const notWorthALoader = 0.1
	share := float64(runtime.GOMAXPROCS(0)) * driver.Cost.Load / hostCost
	return min(max(int(math.Ceil(share-notWorthALoader)), 1), mostDefaultLanes)
}

// lanesWithin cuts a number of readers or loaders to what memory allows. Each
// holds a batch, and there must be as many again on their way.
func lanesWithin(room connectors.Room, lanes int) int {
	return max(min(lanes, MaxLanes, int(room.Batches.Size())/room.BatchBytes/4), 1)
}
