package testcopy

import "strconv"

// Numbered returns a table of the ids from first on, each with a text.
func Numbered(name string, first, rows int) *Table {
	t := NewTable(name, []string{"id bigint", "label text"})
	for id := first; id < first+rows; id++ {
		t.Rows = append(t.Rows, []string{strconv.Itoa(id), "label " + strconv.Itoa(id*7919)})
	}
	return t
}
