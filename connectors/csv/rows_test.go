package csv

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/penstock/penstock/flowctl"
)

func TestBadRowsAreSetAside(t *testing.T) {
	for name, c := range map[string]struct {
		options, text, want string
		line                int
		raw                 any
		cause               string
	}{
		"long":            {"", "a,b\r\n1,\"x\"\"\r\ny\",z\r\n2,w\r\n", "a|b / 2|w", 2, "1,\"x\"\"\r\ny\",z", "this one has 3"},
		"short and last":  {"", "a,b\n2,\"\"\"\n\"\n\n1", "a|b / 2|\"\n", 5, "1", "this one has 1"},
		"first":           {"header=false", "1\n2,w\n3,x\n", "column1|column2 / 2|w / 3|x", 1, "1", "this one has 1"},
		"undoubled quote": {"", "a,b\n\"6\" nail\",1\n2,w\n", "a|b / 2|w", 2, `"6" nail",1`, "closing quote"},
		"after a quote":   {"", "a,b\n\"x\ny\",\"oak\" tree\n2,w\n", "a|b / 2|w", 2, "\"x\ny\",\"oak\" tree", "closing quote"},
		"not UTF-8":       {"", "a,b\n1,\xe8\n2,é\n", "a|b / 2|é", 2, map[string]string{"hex": "312ce8"}, "encoding="},
		"like no quote":   {"quote=none", "a,b\n\xff,1\n2,w\n", "a|b / 2|w", 2, map[string]string{"hex": "ff2c31"}, "encoding="},
		"not GBK":         {"encoding=gbk", "a,b\n1,\x83\n2,\x83\x7c\n", "a|b / 2|億", 2, "1,\ufffd", "not valid gbk"},
		"true U+FFFD":     {"encoding=gb18030", "a\n\x84\x31\xa4\x37\n\x83 \nw\n", "a / \ufffd / w", 3, "\ufffd ", "not valid gb18030"},
		"half a pair":     {"", "\xff\xfea\x00\n\x00\x00\xd8\n\x00\xfd\xff", "a / \ufffd", 2, "\ufffd", "not valid utf-16le"},
		"only delimiters": {"", "a,b\r\n,\r\n2,w\r\n", "a|b / 2|w", 2, ",", "blank-rows=skip"},
	} {
		t.Run(name, func(t *testing.T) {
			r, place := reading{format: formatOf(t, c.options)}, fmt.Sprint("t.csv, line ", c.line)
			_, err := r.read(c.text)
			wantError(t, err, place+":", c.cause, "--max-rejects")
			r.setsAside = true
			got, err := r.read(c.text)
			if err != nil || got.String() != c.want || len(got.rejects) != 1 {
				t.Fatalf("got %q and %v, %v; want %q", got, got.rejects, err, c.want)
			}
			if bad := got.rejects[0]; bad.Place != place || !reflect.DeepEqual(bad.Raw, c.raw) || !strings.Contains(bad.Reason, c.cause) {
				t.Errorf("got %#v", bad)
			}
		})
	}
}

func TestNothingIsSetAsideIfTheRestIsInDoubt(t *testing.T) {
	for text, cause := range map[string]string{
		"a,b\n1,\"saw\n2,x\n":                         "never closes",
		"a,b\n1,\"saw\n2,x\n3,\"y\"\n":                "unclear where it ends",
		"a,b\n1,\"he said \"no\" and\nleft, then\"\n": "unclear where it ends",
		"Stock list\na,b\n1,2\n3,4\n":                 "skip=1",
		"a,\xe8\n1,2\n":                               "in the header",
	} {
		_, err := reading{format: formatOf(t, ""), setsAside: true}.read(text)
		wantError(t, err, cause)
	}
}

func TestEachRowComesOnceAndInOrder(t *testing.T) {
	const rows = 60_000
	text, faults := []byte("id,b\n"), []string{",x,y", "", ",\x81", `,"x"y`}
	for i := range rows {
		if text = fmt.Append(text, i); i%3 == 0 {
			text = append(text, faults[i%4]+"\n"...)
		} else {
			text = append(text, ",\"x\"\"\"\n"...)
		}
	}
	for _, options := range []string{"", "encoding=windows-1252"} {
		got, err := reading{format: formatOf(t, options), sample: 1, batchBytes: 10_000, setsAside: true}.read(string(text))
		if err != nil || len(got.rejects) != rows/3 || len(got.rows) != rows/3*2 || got.columns[0].Type != bigint {
			t.Fatalf("got %d rows and %d rejects, %v", len(got.rows), len(got.rejects), err)
		}
		for i, bad := range got.rejects {
			if bad.Place != fmt.Sprint("t.csv, line ", 3*i+2) || got.rows[2*i][0] != fmt.Sprint(3*i+1) {
				t.Fatalf("reject %d is %v, before %v", i, bad, got.rows[2*i])
			}
		}
	}
}

func TestInvalidTextIsKeptOnRequest(t *testing.T) {
	r, text := reading{format: formatOf(t, "quote=none")}, "a,\xe8\n\xffx,cr\xe8me\n"
	_, err := r.read("a\n\xe8\n")
	wantError(t, err, "encoding=", "--fix invalid-utf8=replace")
	r.keepsInvalid = true
	if got, err := r.read(text); err != nil || got.String() != "a|\ufffd / \xffx|cr\xe8me" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLimitCountsRowsAndLooksNoFurther(t *testing.T) {
	r := reading{format: formatOf(t, ""), limit: 2}
	if got, err := r.read("a,b\n\n1,x\n\n2,y\n3\n4,\"z"); err != nil || got.String() != "a|b / 1|x / 2|y" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := r.read("a,b\n1,x\n2\n3,y\n4,z\n")
	wantError(t, err, "line 3")
}

func TestRefusedRejectEndsTheReading(t *testing.T) {
	before, enough := flowctl.Outstanding(), errors.New("enough")
	r := reading{format: formatOf(t, ""), batchBytes: 1000, setsAside: true, afterReject: enough}
	got, err := r.read("a,b\n" + strings.Repeat("1,2\n1,2\n3\n", 5000))
	if !errors.Is(err, enough) || len(got.rejects) != 1 || flowctl.Outstanding() != before {
		t.Errorf("got %d rejects and %v, and %d buffers leaked", len(got.rejects), err, flowctl.Outstanding()-before)
	}
}

// Setting rows aside changes nothing for a sound file, and does not depend on how
// the file is cut into blocks.
func FuzzRejects(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text []byte, choice uint8) {
		r := reading{format: formatOf(t, [...]string{"", "header=false", "quote=none", "thousands=comma", "encoding=gb18030"}[choice%5])}
		strict, strictErr := r.read(string(text))
		r.setsAside = true
		whole, err := r.read(string(text))
		if strictErr == nil && !reflect.DeepEqual(strict, whole) || strictErr != nil && err == nil && len(whole.rejects) == 0 {
			t.Fatalf("strictly: %q, %v; otherwise: %q, %v, %v", strict, strictErr, whole, whole.rejects, err)
		}
		r.batchBytes = 1 + int(choice)
		if cut, cutErr := r.read(string(text)); (err == nil) != (cutErr == nil) || err == nil && !reflect.DeepEqual(whole, cut) {
			t.Fatalf("whole: %q, %v; in small blocks: %q, %v", whole, err, cut, cutErr)
		}
	})
}

func FuzzUTF16(f *testing.F) {
	f.Add([]byte("a\x00b\x00c\x00d\x00\x41\x01\x3d\xd8\x00\xde\xfd\xff"), false)
	f.Add([]byte("\x00a\x00b\x00c\x00d\xd8\x3d\x00e\x00"), true)
	f.Fuzz(func(t *testing.T, text []byte, bigEndian bool) {
		c := map[bool]charset{false: utf16LE, true: utf16BE}[bigEndian]
		got, _, err := transform.Bytes(utf16Decoder{bigEndian: bigEndian}, text)
		want, _ := c.encoding.NewDecoder().Bytes(text)
		again, _ := c.encoding.NewEncoder().Bytes(want)
		if isValid := bytes.Equal(again, text); err != nil || utf8.Valid(got) != isValid || isValid && !bytes.Equal(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
		var slowly bytes.Buffer
		slowly.ReadFrom(transform.NewReader(iotest.OneByteReader(bytes.NewReader(text)), utf16Decoder{bigEndian: bigEndian}))
		if !bytes.Equal(slowly.Bytes(), got) {
			t.Fatalf("got %q byte by byte, and %q at once", slowly.Bytes(), got)
		}
	})
}
