package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/codec/digest"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

// formFor says how a source's column is compared with a target's of that type.
// Declared is the target's own name for it, or empty if it was only guessed.
func formFor(from connectors.Column, to codec.Type, declared string) digest.Form {
	form := digest.Form{Type: from.Type}
	if from.Type.Kind == codec.Text && declared != "" && to.Kind != 0 {
		form.Type, form.AnySpelling = to, true
	}
	if declared != from.Native.Type {
		// PostgreSQL's jsonb and MySQL's JSON spell a document anew, and char(n) pads.
		form.Document = declared == "jsonb" || declared == "json" || from.Native.Type == "jsonb" && to.Kind == codec.JSON
		form.Padded = strings.HasPrefix(declared, "character(")
	}
	return form
}

// audit holds what a target reads back of a table against what it was given.
type audit struct {
	table *tableWork
	// fields are set once the target is prepared.
	fields []digest.Field
	// old is the digest of the rows that were there before, and stay.
	old     digest.Sum
	oldRows int64
	// swept says that rows were taken out after they had been hashed.
	swept bool
	dog   *watchdog
}

func (a *audit) sourceFields() []digest.Field {
	for i := len(a.fields); i < len(a.table.Columns); i++ {
		domain := a.table.Domains[i]
		a.fields = append(a.fields, digest.Field{Column: i, Form: formFor(a.table.Columns[i], domain.Type, domain.Declared)})
	}
	return a.fields
}

func (a *audit) Staying(ctx context.Context, rows connectors.Readback) (err error) {
	a.old, a.oldRows, err = a.read(ctx, rows)
	return err
}

func (a *audit) Stored(ctx context.Context, rows connectors.Readback) error {
	if a.swept {
		a.table.Note("it was verified only by its count, since rows were set aside after they had been loaded")
		return nil
	}
	sum, count, err := a.read(ctx, rows)
	if err == nil && sum.Minus(a.old) != a.table.audited {
		return fmt.Errorf("table %s: the checksum of the %d rows that the target stored is not that of the %d that it was given; "+
			"look for a trigger, a computed column or another session that changes rows, or copy without --verify checksum "+
			"and have `penstock verify` name them", a.table.Name, count-a.oldRows, a.table.Rows)
	}
	return err
}

func (a *audit) read(ctx context.Context, rows connectors.Readback) (sum digest.Sum, count int64, err error) {
	const batchBytes = 1 << 20
	fields := append([]digest.Field(nil), a.sourceFields()...)
	for i := range fields {
		if at := findColumn(rows.Names, a.table.Columns[i].Name); at >= 0 {
			fields[i].Column = at
		}
	}
	if len(rows.Types) < len(fields) {
		return sum, 0, fmt.Errorf("table %s reads back with only %d columns", a.table.Name, len(rows.Types))
	}
	var hasher digest.Hasher
	builder := codec.NewBuilder(ctx, flowctl.NewBudget(8*batchBytes), rows.Types, batchBytes, func(b *codec.Batch) error {
		defer b.Release()
		sum, count = sum.Plus(digest.Total(hasher.Rows(b, fields))), count+int64(b.Rows)
		a.dog.feed()
		return context.Cause(ctx)
	})
	defer builder.Discard()
	if err = rows.Read(ctx, builder); err == nil {
		err = builder.Flush()
	}
	if err != nil {
		err = fmt.Errorf("table %s: reading it back: %w", a.table.Name, err)
	}
	return sum, count, err
}
