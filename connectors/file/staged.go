package file

import (
	"errors"
	"io/fs"
	"os"

	"github.com/penstock/penstock/connectors"
)

var errLocked = errors.New("the file is locked")

// staged is a file that is written under a hidden name beside its final one.
// The hidden name is the same for every copy, and is locked while one lives.
type staged struct {
	*os.File
	folder       *os.Root
	name, hidden string
	published    bool
}

func hiddenName(name string) string { return "." + connectors.TableName{Name: name}.StagingPrefix() }

// stage takes over folder. It returns errLocked if another copy is at work.
func stage(folder *os.Root, name string) (*staged, error) {
	s := &staged{folder: folder, name: name, hidden: hiddenName(name)}
	err := s.openLocked(os.O_RDWR | os.O_CREATE | os.O_EXCL)
	if errors.Is(err, fs.ErrExist) {
		// Unless it is locked, a killed copy left it.
		if err = s.openLocked(os.O_RDONLY); err == nil {
			err = errors.Join(folder.Remove(s.hidden), s.Close())
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			err = s.openLocked(os.O_RDWR | os.O_CREATE | os.O_EXCL)
		}
		if errors.Is(err, fs.ErrExist) {
			err = errLocked
		}
	}
	if err != nil {
		folder.Close()
		return nil, err
	}
	return s, nil
}

func (s *staged) openLocked(flags int) (err error) {
	if s.File, err = s.folder.OpenFile(s.hidden, flags, 0o666); err != nil {
		return err
	}
	if err = lock(s.File); err == nil {
		// Another copy may have published or cleared it between the open and the lock.
		locked, _ := s.Stat()
		if named, _ := s.folder.Lstat(s.hidden); !os.SameFile(locked, named) {
			err = errLocked
		}
	}
	if err != nil {
		s.Close()
	}
	return err
}

func (s *staged) publish() error {
	if err := s.folder.Rename(s.hidden, s.name); err != nil {
		return err
	}
	s.published = true
	return nil
}

// release lets other copies in, and removes the file unless it was published.
func (s *staged) release() (err error) {
	if !s.published {
		err = s.folder.Remove(s.hidden)
	}
	return errors.Join(err, s.Close(), s.folder.Close())
}
