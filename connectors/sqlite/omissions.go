package sqlite

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// omissions has the names of what is not carried over, under each reason.
type omissions struct{ names map[string][]string }

func (o *omissions) omit(reason string, names ...string) {
	if o.names == nil {
		o.names = map[string][]string{}
	}
	if len(names) > 0 {
		o.names[reason] = append(o.names[reason], names...)
	}
}

// notes returns a short line for each reason.
func (o *omissions) notes() (notes []string) {
	const most = 8
	for _, reason := range slices.Sorted(maps.Keys(o.names)) {
		names, more := o.names[reason], ""
		if len(names) > most {
			names, more = names[:most], fmt.Sprintf(" and %d more", len(names)-most)
		}
		notes = append(notes, reason+": "+strings.Join(names, ", ")+more)
	}
	return notes
}
