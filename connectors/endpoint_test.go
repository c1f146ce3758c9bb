package connectors

import (
	"errors"
	"strings"
	"testing"
)

func TestParseEndpoint(t *testing.T) {
	t.Setenv("SHOP_URL", "mysql://app:pw@db/shop")
	for text, want := range map[string][4]string{ // scheme, path, options, shown
		"postgres://app:p%40ss@db:5/shop?password=x": {"postgres", "shop", "password=x", "postgres://app@db:5/shop"},
		"env:SHOP_URL":                           {"mysql", "shop", "", "mysql://app@db/shop"},
		"dt=1/x.csv?null=NA":                     {"file", "dt=1/x.csv", "null=NA", "dt=1/x.csv"},
		"Shop.DB":                                {"sqlite", "Shop.DB", "", "Shop.DB"},
		"sqlite:data/shop":                       {"sqlite", "data/shop", "", "sqlite:data/shop"},
		`C:\in\a?.csv`:                           {"file", `C:\in\a?.csv`, "", `C:\in\a?.csv`},
		"a?.csv?delimiter=;&date-format=%d.%m":   {"file", "a?.csv", "date-format=%25d.%25m&delimiter=%3B", "a?.csv"},
		"gen:lineitem?rows=5":                    {"gen", "lineitem", "rows=5", "gen:lineitem"},
		"penstock://dc2:1/f/a@b.csv?delimiter=;": {"penstock", "f/a@b.csv", "delimiter=%3B", "penstock://dc2:1/f/a@b.csv"},
	} {
		e, err := ParseEndpoint(text)
		if got := [4]string{e.Scheme, e.Path, e.Options.Encode(), e.String()}; err != nil || got != want {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}

func TestAMistypedLoginIsRefusedAndNotRepeated(t *testing.T) {
	for _, text := range []string{
		"postgres://app:sec/ret@db/shop", "postgres://app:sec#ret@db/shop", "postgres://app:sec?ret@db/shop", "postgres://app:sec%ret@db/shop",
		"postgres://app:sec ret@db/shop", "postgres://app:secret/shop", "postgres:/app:secret@db/shop", "app:secret@db/shop",
		"host=db password=secret", "postgres//app:secret@db/shop", "postgres://db/shop&password=secret",
		"env:postgres://app:secret@db/shop", "u:secret@tcp(db:3306)/shop", "postgres://app@db/shop?password=sec&ret",
	} {
		if _, err := ParseEndpoint(text); !errors.Is(err, ErrUsage) || strings.Contains(err.Error(), "sec") || strings.Contains(err.Error(), "ret") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
