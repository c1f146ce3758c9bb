package mysql

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// loadDataCommand takes bytes as they are, which spares the server a pass
// over them. Columns for which bytes mean something else go by a variable.
func (t *targetTable) loadDataCommand() []byte {
	var assignments []string
	fields := t.columnList(func(i int, c column) string {
		var value string
		switch f := c.family(); {
		case c.columnType.name == "bit" || c.columnType.name == "year": // as text, year 0 is 2000
			value = "CAST(@v%d AS UNSIGNED)"
		case !c.isUTF8() && (f.kind == codec.Text || f.kind == codec.JSON || f.kind == codec.UUID):
			value = "CONVERT(@v%d USING utf8mb4)"
		default:
			return quote(c.name)
		}
		assignments = append(assignments, quote(c.name)+" = "+fmt.Sprintf(value, i))
		return fmt.Sprintf("@v%d", i)
	})
	if assignments != nil {
		fields += " SET " + strings.Join(assignments, ", ")
	}
	return fmt.Appendf([]byte{protocol.COM_QUERY}, "LOAD DATA LOCAL INFILE 'penstock' INTO TABLE %s CHARACTER SET binary%s", t.destination(), fields)
}

// loadData sends rows by LOAD DATA. Whatever file the server asks for, it gets
// these rows: no code here opens one.
func (r *run) loadData(ctx context.Context, b *codec.Batch, from, to int) error {
	if err := r.settle(); err != nil {
		return err
	}
	if err := r.command(r.table.loadData); err != nil {
		return err
	}
	if request, err := r.read(); err != nil {
		return err
	} else if request[0] != protocol.LocalInFile_HEADER {
		return errMalformed
	}
	encode := connectors.Encoder(func(_ context.Context, out *connectors.Output) error { return writeLines(out, b, from, to) })
	if err := encode.Run(ctx, fileWriter{r.conn}); err != nil {
		return err
	}
	r.unanswered = to - from
	return r.send() // an empty packet ends the file
}

// fileWriter sends the contents of a LOAD DATA file.
type fileWriter struct{ *conn }

func (w fileWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		size := min(len(rest), w.maxPacket-headerBytes)
		if err := w.send(rest[:size]); err != nil {
			return 0, err
		}
		rest = rest[size:]
	}
	return len(data), nil
}

func writeLines(out *connectors.Output, b *codec.Batch, from, to int) error {
	for row := from; row < to; row++ {
		for i := range b.Columns {
			c := &b.Columns[i]
			switch kind := c.Type.Kind; {
			case c.Marks[row] == codec.Null:
				out.B = append(out.B, `\N`...)
			case kind == codec.Text || kind == codec.Bytes || kind == codec.JSON:
				out.Value(c.Bytes(row), connectors.Backslashed)
			case kind == codec.Float:
				// The server reads a FLOAT as a double, so its own shortest digits could round twice.
				out.B = strconv.AppendFloat(out.B, math.Float64frombits(uint64(c.Words[row])), 'g', -1, 64)
			case kind == codec.Instant && c.Marks[row] == codec.Present:
				out.B = codec.AppendTimestamp(out.B, c.Words[row])
			default:
				out.B = c.AppendText(out.B, row)
			}
			out.B = append(out.B, '\t')
		}
		out.B[len(out.B)-1] = '\n'
		if err := out.Spill(); err != nil {
			return err
		}
	}
	return nil
}
