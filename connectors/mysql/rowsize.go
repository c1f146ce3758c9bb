package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
)

const (
	maxKeyBytes = 3072
	// A column that may be longer than this can be stored off its row's page.
	maxInlineBytes = 255
	// Such a column leaves a pointer on the page, but keeps a short value there.
	pointerBytes, shortValueBytes = 22, 41
	// pageRowBytes is what a row may take of a 16 KiB page, less its header.
	pageRowBytes = 7900
)

// isString reports whether a type's size is a number of characters or bytes.
func (t columnType) isString() bool {
	return strings.HasSuffix(t.name, "char") || strings.HasSuffix(t.name, "binary")
}

func (t columnType) characterBytes() int64 {
	switch charset := t.charset(); {
	case t.family().kind == codec.Bytes:
		return 1
	case charset == "" || slices.Contains(fullCharsets, charset):
		return 4
	case slices.Contains([]string{"utf8", "utf8mb3", "ujis", "eucjpms"}, charset):
		return 3
	case slices.Contains([]string{"ucs2", "big5", "cp932", "euckr", "gb2312", "gbk", "sjis"}, charset):
		return 2
	}
	return 1
}

// mostBytes is at least what a value takes.
func (t columnType) mostBytes() int64 {
	switch f := t.family(); {
	case t.isString():
		return int64(t.length()) * t.characterBytes()
	case f.lobBytes > 0:
		return f.lobBytes
	case f.kind == codec.Decimal || f.mariadbOnly:
		return 32
	case strings.HasSuffix(t.name, "int"):
		return int64(f.bits / 8)
	}
	return 8
}

// limitedTo returns a string type with that many characters, or bytes, of t's kind.
func (t columnType) limitedTo(length int64) columnType {
	if t.family().kind == codec.Bytes {
		return columnType{name: "varbinary", size: fmt.Sprint(length)}
	}
	return columnType{name: "varchar", size: fmt.Sprint(length), collation: cmp.Or(t.collation, "utf8mb4_bin")} // as JSON has
}

// fitKey shares a key's bytes among its columns, and returns those that it had
// to give a limit.
func fitKey(types []columnType, key []int) (limited []int) {
	key = slices.Clone(key)
	slices.SortStableFunc(key, func(a, b int) int { return cmp.Compare(types[a].mostBytes(), types[b].mostBytes()) })
	room := int64(maxKeyBytes)
	for done, i := range key {
		t := &types[i]
		if share := room / int64(len(key)-done); t.family().lobBytes > 0 || t.isString() && t.mostBytes() > share {
			*t, limited = t.limitedTo(min(share/t.characterBytes(), t.mostBytes())), append(limited, i)
		}
		room -= t.mostBytes()
	}
	return limited
}

// mostPageBytes is at least what a value takes on its row's page.
func (t columnType) mostPageBytes() int64 {
	if most := t.mostBytes(); t.name == "binary" || most <= maxInlineBytes && t.family().lobBytes == 0 {
		return most + 1
	}
	return shortValueBytes
}

func pageBytes(types []columnType) (sum int64) {
	for _, t := range types {
		sum += t.mostPageBytes()
	}
	return sum
}

// moveOffRow turns up to count of the widest strings that are not kept into TEXT
// or BLOB, and reports whether there were any. With a pageCost, it takes only
// those that stay on the page and cost it more than that.
func moveOffRow(types []columnType, kept []int, count int, pageCost int64) bool {
	var wide []*columnType
	for i := range types {
		t := &types[i]
		staysOnPage := t.mostBytes() <= maxInlineBytes || t.name == "binary"
		if t.isString() && !slices.Contains(kept, i) && t.mostBytes() > max(pageCost, pointerBytes) && (staysOnPage || pageCost == 0) {
			wide = append(wide, t)
		}
	}
	slices.SortStableFunc(wide, func(a, b *columnType) int { return cmp.Compare(b.mostBytes(), a.mostBytes()) })
	for _, t := range wide[:min(count, len(wide))] {
		name := "mediumtext"
		if t.family().kind == codec.Bytes {
			name = "mediumblob"
		}
		*t = columnType{name: name, collation: t.collation}
	}
	return len(wide) > 0
}
