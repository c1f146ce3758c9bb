package codec

import (
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"
	"time"
)

var (
	numberSyntax = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,9})?$`)
	longExponent = regexp.MustCompile(`[eE][+-]?\d{4}`)
)

// checkNumber holds every parser of numbers to math/big and strconv.
func checkNumber(t *testing.T, text string, scale int) {
	word, wordErr := ParseDecimal([]byte(text), scale)
	unsigned, unsignedErr := parseUint64([]byte(text))
	plain, plainErr := appendPlainDecimal(nil, Type{Kind: Decimal}, []byte(text))
	if isNumber := numberSyntax.MatchString(text); isNumber == (wordErr == NotANumber) ||
		isNumber == (unsignedErr == NotANumber) || isNumber == (plainErr == NotANumber) {
		t.Fatalf("%q: got %v, %v and %v", text, wordErr, unsignedErr, plainErr)
	} else if !isNumber || longExponent.MatchString(text) || len(text) > 700 {
		return
	}
	exact, _ := new(big.Rat).SetString(text)
	scaled := new(big.Rat).Mul(exact, big.NewRat(pow10[scale], 1))
	if fits := scaled.IsInt() && scaled.Num().IsInt64(); fits != (wordErr == nil) || fits && word != scaled.Num().Int64() {
		t.Fatalf("ParseDecimal(%q, %d) = %d, %v", text, scale, word, wordErr)
	}
	if fits := exact.IsInt() && exact.Num().IsUint64(); fits != (unsignedErr == nil) || fits && uint64(unsigned) != exact.Num().Uint64() {
		t.Fatalf("parseUint64(%q) = %d, %v", text, unsigned, unsignedErr)
	}
	if got, ok := new(big.Rat).SetString(string(plain)); !ok || got.Cmp(exact) != 0 || checkPlainDecimal(Type{Kind: Decimal}, plain) != nil {
		t.Fatalf("%q is spelled %q, %v", text, plain, plainErr)
	}
	for _, bits := range []int{32, 64} {
		want, _ := strconv.ParseFloat(text, bits)
		survives := false
		for precision := -1; precision < len(text) && !survives && !math.IsInf(want, 0); precision++ {
			printed, _ := new(big.Rat).SetString(strconv.FormatFloat(want, 'e', precision, bits))
			survives = printed.Cmp(exact) == 0
		}
		if got, err := ParseFloat([]byte(text), bits); survives != (err == nil) || survives && math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("ParseFloat(%q, %d) = %v, %v", text, bits, got, err)
		}
	}
}

func TestNumbersAgreeWithMathBig(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 0))
	digits := func() (text string) {
		for range r.IntN(1 + r.IntN(24)) {
			text += string("0000123456789"[r.IntN(13)])
		}
		return text
	}
	for range 10_000 {
		text := []string{"", "", "-", "+"}[r.IntN(4)] + digits()
		if r.IntN(2) == 0 {
			text += "." + digits()
		}
		if r.IntN(3) == 0 {
			text += "e" + strconv.Itoa((r.IntN(700)-350)/(1+r.IntN(2)*20))
		}
		checkNumber(t, text, r.IntN(19))
	}
}

func FuzzNumber(f *testing.F) {
	for _, text := range []string{"0", "-12.50", ".5e3", "9223372036854775807", "18446744073709551615", "4.9e-324", "1e999999999"} {
		f.Add(text, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, scale uint8) { checkNumber(t, text, int(scale%19)) })
}

var strictMoment = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-][01]\d:[0-5]\d)$`)

func FuzzText(f *testing.F) {
	for _, text := range []string{
		"2024-02-29T23:59:59.123+05:30", "-0001/1/1 0:00 UTC", "838:59:59", "true", `\x00`, "-1.5e3",
		"123e4567-e89b-12d3-a456-426614174000",
	} {
		f.Add(text)
	}
	var types []Type
	for _, name := range []string{"boolean", "real", "double", "decimal(30,4)", "date", "time", "timestamp", "timestamptz", "uuid", "bytes"} {
		types = append(types, typeNamed(name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if want, err := time.Parse(time.RFC3339, text); err == nil && strictMoment.MatchString(text) {
			if got, hasZone, err := ParseMoment([]byte(text)); err != nil || !hasZone || got != want.UnixMicro() {
				t.Fatalf("ParseMoment(%q) = %d, %v, %v", text, got, hasZone, err)
			}
		}
		// Whatever is read has a text form that reads as the same.
		for _, of := range types {
			c := Column{Type: of, Words: make([]int64, 2), Marks: make([]Mark, 2)}
			if c.parse(0, of, of.InWords(), []byte(text)) != nil {
				continue
			}
			form := c.AppendText(nil, 0)
			if err := c.parse(1, of, of.InWords(), form); err != nil || string(c.AppendText(nil, 1)) != string(form) {
				t.Fatalf("%s: %q prints as %q, which reads as %q, %v", of, text, form, c.AppendText(nil, 1), err)
			}
		}
	})
}
