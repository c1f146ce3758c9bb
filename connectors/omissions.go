package connectors

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Omissions has the names of what is not carried over, under each reason.
type Omissions struct{ names map[string][]string }

// Omit lists names under a reason.
func (o *Omissions) Omit(reason string, names ...string) {
	if o.names == nil {
		o.names = map[string][]string{}
	}
	if len(names) > 0 {
		o.names[reason] = append(o.names[reason], names...)
	}
}

// Notes returns a short line for each reason.
func (o *Omissions) Notes() (notes []string) {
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
