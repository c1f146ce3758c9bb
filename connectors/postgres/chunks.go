package postgres

import (
	"math/bits"
	"strconv"

	"github.com/penstock/penstock/connectors"
)

const (
	mostChunkBytes  = 32 << 20
	leastChunkBytes = 2 << 20
	// Before this major version, a range of ctids costs a scan of the whole table.
	tidRangeScansSince = 14
)

// extent is where a table's rows are: in itself, its partitions, or the
// children that inherit from it and are not copied on their own.
type extent struct {
	Kind    string
	Members int
	OIDs    string
	// AllHeap says that every member has blocks of its own to cut.
	AllHeap     bool
	Bytes, Rows int64
	// MostBlocks is the length of the longest member.
	MostBlocks int64
	HidesRows  bool
}

const extentsQuery = `
WITH RECURSIVE chosen AS (
	SELECT place, c.oid, relkind FROM unnest($1::text[]) WITH ORDINALITY t(name, place) JOIN pg_class c ON c.oid = t.name::regclass
), member AS (
	SELECT place, oid, relkind AS root FROM chosen
	UNION
	SELECT place, inhrelid, root FROM member JOIN pg_inherits ON inhparent = member.oid
	WHERE root = 'p' OR inhrelid NOT IN (SELECT oid FROM chosen))
SELECT root::text, count(*), string_agg(c.oid::text, ','), bool_and(relkind IN ('r', 'm', 'p')), sum(size)::bigint,
	sum(CASE WHEN relkind = 'p' THEN 0 WHEN relpages > 0 AND reltuples > 0 THEN reltuples / relpages * blocks
		ELSE pg_stat_get_live_tuples(c.oid) END)::bigint, max(blocks), bool_or(row_security_active(c.oid) AND c.oid = (SELECT oid FROM chosen WHERE chosen.place = member.place))
FROM member JOIN pg_class c USING (oid),
	LATERAL (SELECT pg_relation_size(c.oid) + coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0) AS size,
		pg_relation_size(c.oid) / current_setting('block_size')::int AS blocks) s
GROUP BY place, root ORDER BY place`

// HasHeirs reports whether rows of inheriting children come with the table.
func (e extent) HasHeirs() bool { return e.Kind != "p" && e.Members > 1 }

// from returns a FROM item and the start of a WHERE clause.
func (e extent) from(table string) (from, where string) {
	switch {
	case e.Kind == "p":
		return table, " WHERE true"
	case e.HasHeirs():
		return table, " WHERE tableoid IN (" + e.OIDs + ")"
	}
	return "ONLY " + table, " WHERE true"
}

// chunks cuts the table into ranges of blocks. A range is read through the
// table itself and so spans all its members, which then need no grants.
func (e extent) chunks(table, readers, major int) []connectors.Chunk {
	count, step := int64(1), int64(1)
	if e.AllHeap && major >= tidRangeScansSince {
		chunkBytes := min(max(e.Bytes/int64(4*readers), leastChunkBytes), mostChunkBytes)
		// With a power of two, a table that has grown a little is cut where it was, and a copy of it can go on.
		step <<= bits.Len64(uint64(e.MostBlocks/max(e.Bytes/chunkBytes, 1)*3/2|1)) - 1
		count = max((e.MostBlocks+step/2)/step, 1)
	}
	chunks := make([]connectors.Chunk, count)
	for i := range chunks {
		if chunks[i].Table = table; i > 0 {
			chunks[i].From = strconv.FormatInt(step*int64(i), 10)
			chunks[i-1].To = chunks[i].From
		}
	}
	return chunks
}
