package csv

import (
	"bytes"
	"slices"

	"github.com/penstock/penstock/codec"
)

// shape is what one of a file's first records looks like.
type shape struct {
	start, fields int
	filled, typed int // fields with a value, and with one that is not text
}

// outline looks at the records ahead that are not empty, and into their fields
// if asked to. It works on a copy of the scanner.
func (s scanner) outline(intoFields bool) []shape {
	var spans []int64
	if intoFields {
		spans = make([]int64, codec.MaxColumns)
	}
	shapes := make([]shape, 0, sniffRecords)
	for s.more() && len(shapes) < sniffRecords {
		record := shape{start: s.at}
		record.fields = s.record(spans)
		for _, span := range spans[:min(record.fields, len(spans))] {
			if value := bytes.Trim(s.field(span), " "); len(value) > 0 {
				if record.filled++; spellingOf(value, s.dates) != anyText {
					record.typed++
				}
			}
		}
		if len(s.raw()) > 0 {
			shapes = append(shapes, record)
		}
	}
	return shapes
}

// usualWidth returns the number of fields that most records have, and how many do.
func usualWidth(shapes []shape) (fields, most int) {
	for _, candidate := range shapes {
		if candidate.fields == fields {
			continue
		}
		count := 0
		for _, record := range shapes {
			if record.fields == candidate.fields {
				count++
			}
		}
		if count > most {
			fields, most = candidate.fields, count
		}
	}
	return fields, most
}

// headerBelowTitle returns the line of a later record that looks more like the
// header than the next one does, or 0. hasGap says that the next lacks some name.
func (s scanner) headerBelowTitle(hasGap bool) (line int64) {
	shapes := s.outline(false)
	width, alike := usualWidth(shapes)
	if s.skipIsGiven || alike < 2 || shapes[0].fields == width && !hasGap {
		return 0
	}
	shapes = s.outline(true)
	first, fullest := shapes[0], slices.MaxFunc(shapes, func(a, b shape) int { return a.filled - b.filled })
	at := 1 + slices.IndexFunc(shapes[1:], func(r shape) bool {
		return r.fields == width && (width != first.fields || r.filled > first.filled) && r.filled*2 > min(fullest.filled, width)
	})
	header, rows := shapes[at], shapes[at+1:]
	var isTitle bool
	if first.fields == width { // a spreadsheet pads a title with delimiters
		isTitle = first.filled == 1 || header.typed == 0 && slices.ContainsFunc(rows, func(r shape) bool { return r.typed > 0 })
	} else {
		fitsFirst := slices.ContainsFunc(rows, func(r shape) bool { return r.fields == first.fields })
		isTitle = header.typed == 0 && (!fitsFirst || first.fields == 1 && fullest.filled > 1 && rows[0].typed > 0)
	}
	if at == 0 || !isTitle {
		return 0
	}
	return s.placeOf(header.start).line
}
