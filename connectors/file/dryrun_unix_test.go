//go:build unix

package file

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestDryRunNamesWhatCannotBeWritten(t *testing.T) {
	s := newScene(t, map[string]string{"in/a.csv": "x\n1\n", "in/b.csv": "x\n2\n", "open/a.csv": "x\n0\n"})
	s.must(os.Mkdir("shut", 0o555))
	s.must(os.Chmod("open", 0o777))
	s.must(os.Chmod("open/a.csv", 0o444))
	s.must(os.Chmod(".", 0o755))
	if os.Geteuid() == 0 { // who may write anywhere
		s.must(syscall.Seteuid(65534))
		defer syscall.Seteuid(0)
	}
	for to, want := range map[string]string{
		"shut/new/": "permission to write in the folder shut", "open/": "permission to read and write the file open/a.csv", "open/new/": "",
	} {
		s.options.DryRun = true
		s.must(s.copy("in", to, true))
		s.equal(strings.Join(s.prepared.MissingGrants, "; "), want)
		if s.options.DryRun = false; want != "" {
			s.refused(s.copy("in", to, true), "permission denied")
		}
	}
	s.equal(s.text("open/a.csv"), "x\n0\n")
}
