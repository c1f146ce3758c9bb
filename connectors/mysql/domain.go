package mysql

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net/netip"
	"unsafe"

	"github.com/penstock/penstock/codec"
)

const (
	losesSign     codec.Misfit = "would lose its sign, as the column has no negative zero"
	losesSpaces   codec.Misfit = "would lose its trailing spaces"
	wouldBePadded codec.Misfit = "would be padded with zero bytes"
	notAMember    codec.Misfit = "is not one of the type's members"
	notASet       codec.Misfit = "is not a list of the type's members, in their order"
	notAnAddress  codec.Misfit = "is not an IP address of that version"
)

// check is a Domain's last rule.
type check = func(c *codec.Column, row int) error

// domain returns the values that a column stores unchanged.
func (t *target) domain(ctx context.Context, col column) (codec.Domain, error) {
	declared := col.columnType
	if declared.collation = ""; col.charset() != "utf8mb4" {
		declared.collation = col.collation
	}
	d := codec.Domain{Type: col.codecType(), Declared: declared.String(), NotNull: col.notNull}
	switch d.Type.Kind {
	case codec.Int, codec.Float, codec.Decimal:
		d.Finite, d.Check = d.Type.Kind == codec.Float, t.control.numberCheck(col.columnType)
	case codec.Date, codec.Time, codec.Timestamp, codec.Instant:
		t.control.limitTime(&d)
	case codec.Text, codec.Bytes, codec.JSON:
		return d, t.limitString(ctx, &d, col.columnType)
	}
	return d, nil
}

func (s server) numberCheck(t columnType) check {
	form := t.codecType()
	switch {
	case t.name == "year":
		return func(c *codec.Column, row int) error {
			year := c.Words[row]
			return unless(year == 0 || 1901 <= year && year <= 2155, codec.OutOfRange)
		}
	case form.Kind == codec.Decimal && t.unsigned && form.InWords():
		return func(c *codec.Column, row int) error { return unless(c.Words[row] >= 0, codec.OutOfRange) }
	case form.Kind == codec.Decimal && t.unsigned:
		return func(c *codec.Column, row int) error { return unless(c.Bytes(row)[0] != '-', codec.OutOfRange) }
	case form.Kind == codec.Float:
		return s.floatCheck(t)
	}
	return nil
}

// floatCheck follows the server's arithmetic for FLOAT(M,D) and DOUBLE(M,D).
func (s server) floatCheck(t columnType) check {
	if t.scale == "" && !t.unsigned && !s.mariadb {
		return nil
	}
	scale, single := int(number(t.scale)), t.name == "float"
	step, limit := math.Pow10(scale), math.Pow10(t.length()-scale)
	return func(c *codec.Column, row int) error {
		f := math.Float64frombits(uint64(c.Words[row]))
		switch {
		case f == 0:
			return unless(!math.Signbit(f), losesSign)
		case t.unsigned && f < 0 || t.scale != "" && math.Abs(f) >= limit:
			return codec.OutOfRange
		case t.scale == "":
			return nil
		}
		stored := math.Floor(f) + math.RoundToEven((f-math.Floor(f))*step)/step
		return unless(stored == f || single && float32(stored) == float32(f), codec.WouldRound)
	}
}

func (s server) limitTime(d *codec.Domain) {
	firstDay, lastDay := codec.Days(1, 1, 1), codec.Days(9999, 12, 31)
	kind, step := d.Type.Kind, int64(math.Pow10(6-d.Type.Scale))
	switch kind {
	case codec.Time:
		most := int64(839*3600-1) * codec.Second
		if s.mariadb {
			most += codec.Second - 1
		}
		d.Range = &codec.Range{Min: -most, Max: most}
		return
	case codec.Date:
		d.Range, step = &codec.Range{Min: firstDay, Max: lastDay}, codec.Day
	case codec.Timestamp:
		d.Range = &codec.Range{Min: firstDay * codec.Day, Max: (lastDay+1)*codec.Day - 1}
	case codec.Instant:
		if d.Range = (&codec.Range{Min: codec.Second, Max: 1<<31*codec.Second - 1}); s.lateTimestamps {
			d.Range.Max = 1<<32*codec.Second - 1
		}
	}
	d.TakesOdd = func(text []byte) bool {
		m, ok := parseZeroMoment(text)
		return ok && m.clock%step == 0 && (kind != codec.Instant || m == moment{})
	}
}

func (t *target) limitString(ctx context.Context, d *codec.Domain, ct columnType) error {
	if most := ct.family().lobBytes; most > 0 && most < longBytes {
		if ct.collation == "" || ct.isUTF8() {
			d.MaxBytes = int(most)
		} else {
			d.Type.Length = int(most) // the server refuses what is still too long in its character set
		}
	}
	if most := t.control.maxPacket; !t.control.localInfile && ct.family().lobBytes > int64(most) {
		d.MaxBytes, d.Declared = most, fmt.Sprintf("%s, within the server's max_allowed_packet of %d", d.Declared, most)
	}
	own := stringCheck(ct)
	inCharset, err := t.charsetCheck(ctx, ct.charset())
	switch {
	case own == nil:
		d.Check = inCharset
	case inCharset == nil:
		d.Check = own
	default:
		d.Check = func(c *codec.Column, row int) error {
			if err := own(c, row); err != nil {
				return err
			}
			return inCharset(c, row)
		}
	}
	return err
}

func stringCheck(t columnType) check {
	switch t.name {
	case "char":
		return func(c *codec.Column, row int) error {
			return unless(!bytes.HasSuffix(c.Bytes(row), []byte(" ")), losesSpaces)
		}
	case "binary":
		length := t.length()
		return func(c *codec.Column, row int) error { return unless(len(c.Bytes(row)) == length, wouldBePadded) }
	case "enum", "set":
		return memberCheck(t)
	case "inet4", "inet6":
		return func(c *codec.Column, row int) error {
			return unless(isAddress(c.Bytes(row), t.name == "inet4"), notAnAddress)
		}
	case "json":
		if t.collation == "" { // MySQL's, which is not stored as text
			return func(c *codec.Column, row int) error { return checkBinaryJSON(c.Bytes(row)) }
		}
	}
	return nil
}

func memberCheck(t columnType) check {
	places := make(map[string]int)
	for i, m := range t.members {
		places[m] = i + 1
	}
	if t.name == "enum" {
		return func(c *codec.Column, row int) error { return unless(places[string(c.Bytes(row))] > 0, notAMember) }
	}
	return func(c *codec.Column, row int) error {
		rest, last := c.Bytes(row), 0
		for more := len(rest) > 0; more; {
			var m []byte
			if m, rest, more = bytes.Cut(rest, []byte(",")); places[string(m)] <= last {
				return notASet
			}
			last = places[string(m)]
		}
		return nil
	}
}

func isAddress(text []byte, v4 bool) bool {
	address, err := netip.ParseAddr(unsafe.String(unsafe.SliceData(text), len(text)))
	return err == nil && address.Is4() == v4 && address.Zone() == ""
}

func unless(ok bool, misfit codec.Misfit) error {
	if ok {
		return nil
	}
	return misfit
}
