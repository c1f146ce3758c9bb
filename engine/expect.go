package engine

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// Expect is what the source must have in all, for any target to publish. It is a flag's value.
type Expect struct {
	Rows  *int64 `json:"rows,omitempty"`
	Bytes *int64 `json:"bytes,omitempty"`
}

// Set reads rows=N,bytes=N.
func (e *Expect) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		name, digits, _ := strings.Cut(part, "=")
		n, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
		field := map[string]**int64{"rows": &e.Rows, "bytes": &e.Bytes}[strings.TrimSpace(name)]
		if err != nil || n < 0 || field == nil {
			return errors.New("write rows=N, bytes=N or both, with plain digits, as in rows=1000,bytes=52000")
		}
		*field = &n
	}
	return nil
}

func (*Expect) String() string { return "" }

// Type names the flag's value.
func (*Expect) Type() string { return "COUNTS" }

func (e Expect) check(contents connectors.Contents, read []TableRead) error {
	var rows, bytes int64
	for _, table := range read {
		rows, bytes = rows+table.Rows+table.Rejected, bytes+table.Bytes
	}
	if contents.FileBytes > 0 {
		bytes = contents.FileBytes
	}
	const wayOut = "; see whether the source is complete, or correct --expect"
	if e.Rows != nil && *e.Rows != rows {
		return fmt.Errorf("the source has %d rows, and %d were expected"+wayOut, rows, *e.Rows)
	} else if e.Bytes != nil && *e.Bytes != bytes {
		return fmt.Errorf("the source has %d bytes, and %d were expected"+wayOut, bytes, *e.Bytes)
	}
	return nil
}

// checkReceipts stands in for check where an earlier run has published all, so that nothing is read.
func (e Expect) checkReceipts(targets []connectors.Status) error {
	for _, target := range targets {
		rows, whole := int64(0), target.Tables != nil
		for _, table := range target.Tables {
			rows, whole = rows+table.Rows+table.Rejected, whole && table.Earlier
		}
		if whole && e.Rows != nil && *e.Rows != rows {
			return fmt.Errorf("an earlier run with this --run-id published %d rows, and %d were expected; give a new copy a new id", rows, *e.Rows)
		}
	}
	return nil
}
