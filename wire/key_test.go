package wire

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
)

func TestParseKeys(t *testing.T) {
	a, b := NewKey(), NewKey()
	keys, err := ParseKeys("\uFEFF# new\r\n" + a.Text() + "\r\n\r\n  " + strings.ToUpper(b.Text()) + " # old")
	must(t, err)
	if a == b || !slices.Equal(keys, []Key{a, b}) {
		t.Fatal("the keys did not come back")
	}
	for text, want := range map[string]string{
		"# nothing\n":                    "no link key",
		"\n" + a.Text()[:62]:             "line 2",
		a.Text() + "00":                  "line 1",
		a.Text() + "\n" + "z" + a.Text(): "line 2",
		Key{}.Text():                     "all zeros",
	} {
		_, err := ParseKeys(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), a.Text()[:8]) {
			t.Errorf("got %v, want %q and no key", err, want)
		}
	}
}

func TestKeyDoesNotPrint(t *testing.T) {
	key := NewKey()
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		for _, holder := range []any{key, &key, Config{Keys: []Key{key}}} {
			if got := fmt.Sprintf(verb, holder); !strings.Contains(got, hiddenKey) {
				t.Errorf("%s printed %s", verb, got)
			}
		}
	}
	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Info("", "key", key)
	if !strings.Contains(log.String(), hiddenKey) {
		t.Errorf("logged %s", &log)
	}
}
