package sqlexpr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// clock is a way to read the current time.
type clock struct {
	// shows is Date, Time or Timestamp.
	shows codec.Kind
	// utc is false for the session's time zone.
	utc bool
}

var (
	localDate, localTime, localMoment = clock{shows: codec.Date}, clock{shows: codec.Time}, clock{shows: codec.Timestamp}
	utcDate, utcTime, utcMoment       = clock{codec.Date, true}, clock{codec.Time, true}, clock{codec.Timestamp, true}

	clockFunctions = map[string]map[string]clock{
		connectors.Postgres: {
			"now": localMoment, "current_timestamp": localMoment, "localtimestamp": localMoment, "transaction_timestamp": localMoment,
			"statement_timestamp": localMoment, "clock_timestamp": localMoment,
			"current_date": localDate, "localtime": localTime, "current_time": localTime,
		},
		connectors.MySQL: {
			"now": localMoment, "current_timestamp": localMoment, "localtimestamp": localMoment, "localtime": localMoment, "sysdate": localMoment,
			"current_date": localDate, "curdate": localDate, "current_time": localTime, "curtime": localTime,
			"utc_timestamp": utcMoment, "utc_date": utcDate, "utc_time": utcTime,
		},
		connectors.SQLite: {
			"current_timestamp": utcMoment, "datetime": utcMoment, "current_date": utcDate, "date": utcDate, "current_time": utcTime, "time": utcTime,
		},
	}

	// clockFormats are those of SQLite's strftime.
	clockFormats = map[string]clock{
		"%Y-%m-%d %H:%M:%S": utcMoment, "%Y-%m-%d %H:%M:%S+00:00": utcMoment, "%Y-%m-%d": utcDate, "%H:%M:%S": utcTime,
	}

	// clockSQL reads each clock in a system. {s} is the digits of a second, and {f} is SQLite's format for them.
	clockSQL = map[string]map[clock]string{
		connectors.Postgres: {
			localMoment: "LOCALTIMESTAMP", localDate: "CURRENT_DATE", localTime: "LOCALTIME",
			utcMoment: "now() AT TIME ZONE 'UTC'", utcDate: "(now() AT TIME ZONE 'UTC')::date", utcTime: "(now() AT TIME ZONE 'UTC')::time",
		},
		connectors.MySQL: {
			localMoment: "CURRENT_TIMESTAMP({s})", localDate: "curdate()", localTime: "curtime({s})",
			utcMoment: "utc_timestamp({s})", utcDate: "utc_date()", utcTime: "utc_time({s})",
		},
		connectors.SQLite: {
			localMoment: "strftime('%Y-%m-%d %H:%M:{f}', 'now', 'localtime')", localDate: "date('now', 'localtime')",
			localTime: "strftime('%H:%M:{f}', 'now', 'localtime')",
			utcMoment: "strftime('%Y-%m-%d %H:%M:{f}', 'now')", utcDate: "date('now')", utcTime: "strftime('%H:%M:{f}', 'now')",
		},
	}
)

// clockOf reports whether a node reads the current time, and how.
func (t translator) clockOf(n *node) (c clock, ok bool) {
	texts := make([]string, len(n.args))
	for i, arg := range n.args {
		if value, _ := t.constantOf(arg); value != nil && value.kind == String {
			texts[i] = strings.ToLower(value.text)
		}
	}
	switch {
	case n.form == cast:
		// Old versions print CURRENT_DATE as ('now'::text)::date.
		if c, ok = t.clockOf(n.args[0]); texts[0] == "now" {
			c, ok = localMoment, true
		}
		to, err := codec.ParseType(n.op)
		if to.Kind == codec.Instant && !c.utc {
			to.Kind = codec.Timestamp
		}
		return clock{to.Kind, c.utc}, ok && err == nil && c.gives(to.Kind)
	case n.form != call:
		return c, false
	case n.op == "timezone" && len(n.args) == 2:
		now := n.args[1]
		c, _ = t.clockOf(now)
		return utcMoment, texts[0] == "utc" && c == localMoment && now.form == call && now.op != "localtimestamp"
	}
	if c, ok = clockFunctions[t.from][n.op]; n.op == "strftime" && t.from == connectors.SQLite && len(texts) > 1 {
		c, ok = clockFormats[strings.Replace(n.args[0].token.Text, "%f", "%S", 1)]
		texts = texts[1:]
	}
	switch {
	case len(n.args) == 0:
		return c, ok
	case t.from != connectors.SQLite:
		return c, ok && len(n.args) == 1 && n.args[0].token.Kind == Number
	case slices.Equal(texts, []string{"now", "localtime"}):
		return clock{shows: c.shows}, ok
	}
	return c, ok && slices.Equal(texts, []string{"now"})
}

func (c clock) gives(kind codec.Kind) bool {
	return kind == c.shows || c.shows == codec.Timestamp && (kind == codec.Date || kind == codec.Time)
}

// readClock spells the current time as a value of a column.
func (t translator) readClock(c clock, of codec.Type) (string, error) {
	var sql string
	switch {
	case of.Kind == codec.Instant && c.shows == codec.Timestamp:
		// A time without a zone goes into such a column as one of the session's zone, or in SQLite as one in UTC.
		if c.utc != (t.from == connectors.SQLite) {
			return "", errZone
		}
		sql = t.instant()
	case of.Kind == codec.Text && t.from == connectors.SQLite && (of.Length == 0 || of.Length >= len("2006-01-02 15:04:05")):
		if sql = clockSQL[t.to][c]; t.to == connectors.Postgres {
			formats := map[codec.Kind]string{codec.Date: "YYYY-MM-DD", codec.Time: "HH24:MI:SS", codec.Timestamp: "YYYY-MM-DD HH24:MI:SS"}
			sql = "to_char(" + sql + ", '" + formats[c.shows] + "')"
		}
	case c.gives(of.Kind):
		sql = clockSQL[t.to][clock{of.Kind, c.utc}]
	case c.shows == codec.Date && of.Kind == codec.Timestamp && t.to != connectors.SQLite:
		sql = clockSQL[t.to][c]
	default:
		return "", fmt.Errorf("it puts the current time in a column of the type %s", of)
	}
	seconds := "%S"
	if of.Scale >= 3 {
		seconds = "%f"
	}
	return strings.NewReplacer("{s}", fmt.Sprint(of.Scale), "{f}", seconds).Replace(sql), nil
}

// instant spells the current time for a column with a time zone, or for what stands for one.
func (t translator) instant() string {
	switch {
	case t.to == connectors.Postgres:
		return "CURRENT_TIMESTAMP"
	case t.to == connectors.SQLite:
		return "strftime('%Y-%m-%d %H:%M:{f}+00:00', 'now')"
	case t.crosses():
		return clockSQL[t.to][utcMoment]
	}
	return clockSQL[t.to][localMoment]
}
