package file

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/penstock/penstock/connectors"
)

var orders = connectors.TableName{Name: "orders"}

func TestAppendFollowsTheOldFile(t *testing.T) {
	for _, c := range []struct{ old, want string }{
		{"name,id\nash,1", "name,id\nash,1\nelm,2.5\n"},
		{"ID;age;name\r\n1,5;3;ash\r\n", "ID;age;name\r\n1,5;3;ash\r\n2,5;;elm\r\n"},
		{"\ufeffname,id\n", "\ufeffname,id\nelm,2.5\n"},
		{"\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n", "id,name\n2.5,elm\n"},
		{"", "id,name\n2.5,elm\n"},
	} {
		s := newScene(t, map[string]string{"in.csv": "id,name\n2.5,elm\n", "out.csv": c.old})
		s.must(s.copy("in.csv", "out.csv", false))
		s.equal(s.text("out.csv"), c.want)
	}
}

func TestAppendToPackedFiles(t *testing.T) {
	s := newScene(t, map[string]string{"a.csv": "id,name\n1,Łódź\n", "b.csv": "name,id\nelm,2\n"})
	for _, path := range []string{"t.csv.gz", "t.csv.zst"} {
		s.must(s.copy("a.csv", path+"?encoding=utf-16", false))
		s.must(s.copy("b.csv", path, false))
		s.equal(s.shown(path), "id,name\n1,Łódź\n2,elm\n")
	}
}

func TestFailureLeavesEverythingAsItWas(t *testing.T) {
	s := newScene(t, map[string]string{"in.csv": "a,b\n1,\"x,y\"\n", "old.csv": "a,b\n0,w\n", "other.csv": "a\n", "torn.csv": "a,b\n0,\"w"})
	before := s.tree()
	s.refused(s.copy("in.csv", "old.csv?quote=none", false), "needs quotes")
	s.refused(s.copy("in.csv", "new/deep/{table}.csv.gz?quote=none", false), "needs quotes")
	s.refused(s.copy("in.csv", "other.csv", false), `no column "b"`)
	s.refused(s.copy("in.csv", "torn.csv", false), "never closes")
	s.equal(s.tree(), before)
	s.equal(s.text("old.csv"), "a,b\n0,w\n")
}

func TestReplaceKeepsPermissionsAndLinks(t *testing.T) {
	s := newScene(t, map[string]string{"in.csv": "a\n1\n", "real/t.csv": "\xff not even text"})
	s.must(os.Chmod("real/t.csv", 0o640))
	s.must(os.Symlink("real/t.csv", "link.csv"))
	s.must(s.copy("in.csv", "link.csv", true))
	s.equal(s.text("real/t.csv"), "a\n1\n")
	info, err := os.Stat("real/t.csv")
	s.must(err)
	s.equal(info.Mode().String(), "-rw-r-----")
}

func TestHasRows(t *testing.T) {
	for text, want := range map[string]bool{"a,b\n\n": false, "a,b\n1,2\n": true, "a\n\n": true, "\xff": true} {
		s := newScene(t, map[string]string{"t.csv": text})
		target, existing, err := s.inspect("t.csv", orders)
		if s.must(err); existing[0].HasRows != want {
			t.Errorf("%q: HasRows is %v", text, !want)
		}
		s.must(target.Close())
	}
}

func TestOneCopyAtATime(t *testing.T) {
	s := newScene(t, map[string]string{"orders.csv": "a\n1\n"})
	first, _, err := s.inspect("out.csv", orders)
	s.must(err)
	s.refused(s.copy("orders.csv", "out.csv", false), connectors.Busy(orders).Error())

	// A killed copy loses its lock, and leaves its file.
	left := first.(*target).outputs[0].file
	_, err = left.WriteString("half a row, and longer than the next file")
	s.must(err)
	s.must(left.Close())
	s.must(left.folder.Close())
	s.must(s.copy("orders.csv", "out.csv", false))
	s.equal(s.text("out.csv"), "a\n1\n")
	s.equal(s.tree(), "orders.csv out.csv")
}

func TestNameCannotLeaveTheFolder(t *testing.T) {
	s := newScene(t, nil)
	for _, name := range []string{"..", "../x", "/x", `..\x`, "a/b"} {
		_, _, err := s.inspect("out/{table}/rows.csv", connectors.TableName{Name: name})
		s.refused(err, "--into")
	}
	s.equal(s.tree(), "")
}

func TestRootCannotBeLeft(t *testing.T) {
	s := newScene(t, map[string]string{"shared/t.csv": "a\n1\n", "private/p.csv": "a\n2\n"})
	s.must(os.Symlink("../private", "shared/door"))
	var err error
	s.root, err = os.OpenRoot("shared")
	s.must(err)
	defer s.root.Close()
	before := s.tree()
	for _, path := range []string{"../private/p.csv", "door/p.csv", "door/*.csv", "../*/*.csv", "door"} {
		if err := s.copy(path, "out.csv", true); err == nil {
			t.Errorf("read %s", path)
		}
		if err := s.copy("t.csv", path, true); err == nil {
			t.Errorf("wrote %s", path)
		}
	}
	s.equal(s.tree(), before)
	s.must(s.copy("", "sub/", false))
	s.must(s.copy("sub/*.csv", "", false))
	s.equal(s.text("shared/t.csv"), "a\n1\n1\n")
}

func TestDryRunChangesNothingAndNamesCaveats(t *testing.T) {
	s := newScene(t, map[string]string{"in/a.csv": "x\n1\n", "in/b.csv": "x\n2\n", "old.csv": "x\n0\n", "other.csv": "y\n0\n"})
	var out strings.Builder
	s.options.DryRun, s.options.Stdout = true, &out
	before, past := s.tree(), time.Unix(1e9, 0)
	s.must(os.Chtimes(".", past, past))
	for _, c := range [][3]string{
		{"in/a.csv", "new.csv", ""}, {"in", "new/deep/", "one after another"}, {"in/a.csv", "old.csv", "appending"}, {"in/a.csv", "-", "take them back"},
	} {
		s.must(s.copy(c[0], c[1], false))
		if got := strings.Join(s.prepared.Caveats, "; "); !strings.Contains(got, c[2]) || (got == "") != (c[2] == "") {
			t.Errorf("%v: the caveats are %q", c, got)
		}
	}
	s.refused(s.copy("in/a.csv", "other.csv", false), `no column "x"`)
	s.refused(s.copy("in/a.csv", "old.csv/t.csv", false), "not a folder")
	s.equal(s.tree()+out.String()+s.text("old.csv"), before+"x\n0\n")
	info, err := os.Stat(".")
	if s.must(err); !info.ModTime().Equal(past) {
		t.Error("a file was made and removed")
	}
}

func TestAppendKeepsWhatAnotherProgramAdded(t *testing.T) {
	s := newScene(t, map[string]string{"in.csv": "a\n1\n", "out.csv": "a\n0\n"})
	s.beforePublish = func() { s.must(os.WriteFile("out.csv", []byte("a\n0\n9\n"), 0o666)) }
	s.refused(s.copy("in.csv", "out.csv", false), "changed while")
	s.equal(s.text("out.csv"), "a\n0\n9\n")
}
