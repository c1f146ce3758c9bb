// Package file reads and writes tables as files and pipes. It finds, opens,
// compresses and publishes them, and leaves their contents to a format.
package file

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/csv"
)

// Driver opens paths, globs, folders, stdin: and stdout:.
var Driver = connectors.Driver{
	Schemes:    []string{"file", "stdin", "stdout"},
	Cost:       connectors.Cost{Read: 0.2, Load: 0.3},
	OpenSource: openSource,
	OpenTarget: openTarget,
}

func openSource(_ context.Context, at connectors.Endpoint, options connectors.Options) (connectors.Source, error) {
	if err := at.CheckOptions(append([]string{"format", "table"}, csv.Options...)...); err != nil {
		return nil, err
	}
	s := &source{options: options, byTable: map[string][]int{}}
	var err error
	switch {
	case at.Scheme == "stdout":
		err = connectors.Usagef("%s can only be a target; read standard input with stdin:csv", at)
	case !at.IsPipe():
		s.inputs, err = findInputs(at)
	case options.Stdin == nil:
		err = connectors.Usagef("%s reads standard input, and there is none here; name a file", at)
	default:
		s.inputs, err = stdinInput(at, options.Stdin)
	}
	if err != nil {
		return nil, err
	}
	for i, in := range s.inputs {
		s.byTable[in.table] = append(s.byTable[in.table], i)
	}
	return s, nil
}

func openTarget(_ context.Context, at connectors.Endpoint, options connectors.Options) (connectors.Target, error) {
	if err := at.CheckOptions(append([]string{"format"}, csv.Options...)...); err != nil {
		return nil, err
	}
	t := &target{options: options, store: storeOf(at), template: at.Path}
	name := at.Path
	switch {
	case at.Scheme == "stdin":
		return nil, connectors.Usagef("%s can only be a source; write to standard output with stdout:csv", at)
	case !at.IsPipe():
		if isFolder(t.store, at.Path) {
			t.template = filepath.Join(at.Path, "{table}."+formatOption(at, "csv"))
			name = t.template
		}
	case options.Stdout == nil:
		return nil, connectors.Usagef("%s writes to standard output, and there is none here; name a file", at)
	default:
		t.template, name = "", pipeName(at)
	}
	var err error
	if t.form, err = formOf(at, name); err != nil {
		return nil, err
	}
	return t, nil
}

// pipeName is the name that a file of the pipe's format would have.
func pipeName(at connectors.Endpoint) string {
	if at.Path == "-" || at.Path == "" {
		return "stdin.csv"
	}
	return "stdin." + at.Path
}

// form is how a file's bytes are to be read or written.
type form struct {
	format      csv.Format
	compression compression
}

// The formats by their endings, each with its usual delimiter.
var delimiters = map[string]byte{"csv": ',', "tsv": '\t'}

// splitName takes a path such as in/Orders.CSV.gz apart.
func splitName(path string) (table, ending string, c compression) {
	name := filepath.Base(path)
	cut := func() string {
		ending := filepath.Ext(name)
		name = strings.TrimSuffix(name, ending)
		return strings.ToLower(strings.TrimPrefix(ending, "."))
	}
	ending = cut()
	if c = compression(ending); c != gzipped && c != zstandard {
		return name, ending, uncompressed
	}
	ending = cut()
	return name, ending, c
}

func formatOption(at connectors.Endpoint, otherwise string) string {
	if at.Options.Has("format") {
		return strings.ToLower(at.Options.Get("format"))
	}
	return otherwise
}

// formOf returns the form of one of an endpoint's files.
func formOf(at connectors.Endpoint, path string) (form, error) {
	_, ending, compression := splitName(path)
	delimiter, known := delimiters[formatOption(at, ending)]
	switch {
	case known:
		format, err := csv.NewFormat(delimiter, at.Options)
		return form{format, compression}, err
	case at.Options.Has("format"):
		return form{}, connectors.Usagef("format=%s is not a format; use csv or tsv", at.Options.Get("format"))
	case at.IsPipe():
		return form{}, connectors.Usagef("%s names no format; use %s:csv or %[2]s:tsv", at, at.Scheme)
	}
	return form{}, connectors.Usagef("the ending of %s names no format; use .csv or .tsv, perhaps with .gz or .zst, "+
		"add ?format=csv, or end a folder's name with /", path)
}
