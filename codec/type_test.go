package codec

import "testing"

// typeNamed is ParseType, and also knows the types that only sources make.
func typeNamed(name string) Type {
	for _, t := range []Type{{Kind: Int, Bits: 8}, {Kind: Int, Bits: 8, Unsigned: true}, {Kind: Int, Bits: 64, Unsigned: true}} {
		if t.String() == name {
			return t
		}
	}
	t, err := ParseType(name)
	if err != nil {
		panic(err)
	}
	return t
}

func TestParseType(t *testing.T) {
	for name, want := range map[string]string{
		" BIGINT ": "int64", "double precision": "float64", "numeric( 12 , 2 )": "decimal(12,2)", "decimal(5)": "decimal(5,0)",
		"varchar(10)": "text(10)", "timestamptz": "timestamptz", "time(0)": "time(0)", "blob": "bytes",
	} {
		if got, err := ParseType(name); err != nil || got.String() != want {
			t.Errorf("ParseType(%q) = %v, %v, want %s", name, got, err, want)
		}
	}
	for _, name := range []string{"", "money", "int(11)", "decimal(2,3)", "time(7)", "time(3,1)", "varchar(5,2)", "text)", "uuid(1)"} {
		if got, err := ParseType(name); err == nil {
			t.Errorf("ParseType(%q) = %v, want an error", name, got)
		}
	}
}

func TestInvalidTypes(t *testing.T) {
	for _, bad := range []Type{
		{}, {Kind: JSON + 1}, {Kind: Int}, {Kind: Int, Bits: 65}, {Kind: Float, Bits: 16}, {Kind: Text, Length: -1},
		{Kind: Decimal, Precision: 5, Scale: -1}, {Kind: Date, Scale: 1}, {Kind: Time, Scale: 7}, {Kind: Text, Unsigned: true},
	} {
		if bad.Valid() {
			t.Errorf("%#v is valid", bad)
		}
	}
}
