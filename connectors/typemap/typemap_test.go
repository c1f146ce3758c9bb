package typemap

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// typeNamed is the inverse of codec.Type.String.
func typeNamed(name string) codec.Type {
	t, _ := codec.ParseType(name)
	for format, sized := range map[string]codec.Type{"int%d": {Kind: codec.Int}, "uint%d": {Kind: codec.Int, Unsigned: true}, "float%d": {Kind: codec.Float}} {
		if _, err := fmt.Sscanf(name, format, &sized.Bits); err == nil {
			t = sized
		}
	}
	return t
}

func TestTheManualHasEachRowOfTheMapping(t *testing.T) {
	page, err := os.ReadFile("../../docs/types.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile("(?m)^\\| (?:up to )?`([^`]+)`([^|]*)\\|"+strings.Repeat(" `([^`]+)` \\|", len(names{}))+"$").FindAllStringSubmatch(string(page), -1)
	if len(rows) != len(mapping) {
		t.Fatalf("docs/types.md has %d rows, and the mapping %d", len(rows), len(mapping))
	}
	for i, row := range rows {
		widest := connectors.Column{Type: typeNamed(row[1])}
		if strings.Contains(row[2], "from MySQL") {
			widest.Native.System = connectors.MySQL
		}
		c := widest.Type
		wider := widest
		wider.Type.Bits, wider.Type.Precision, wider.Type.Length = c.Bits+min(c.Bits, 1), c.Precision+min(c.Precision, 1), c.Length+min(c.Length, 1)
		if !mapping[i].when(widest) || wider.Type != widest.Type && wider.Type.Valid() && mapping[i].when(wider) {
			t.Errorf("%s is not the widest type of its row", row[1])
		}
		for d, documented := range row[3:] {
			sizes := strings.NewReplacer("(p,s)", fmt.Sprintf("(%d,%d)", c.Precision, c.Scale), "(s)", fmt.Sprintf("(%d)", c.Scale),
				"(n)", fmt.Sprintf("(%d)", c.Length), "(w)", fmt.Sprintf("(%d)", c.Precision+3))
			if got := Declare(Dialect(d), widest); got != sizes.Replace(documented) {
				t.Errorf("%s becomes %s, and docs/types.md says %s", row[1], got, documented)
			}
		}
	}
}
