package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	"github.com/ncruces/go-sqlite3/vfs"
)

// draft is a database that does not exist yet, built under a hidden name. Only
// the holder of SQLite's write lock on that file may remove it.
type draft struct {
	// guard only holds the lock, and db writes.
	guard *sqlite3.Conn
	db    *database
	// path is where the database will be.
	path string
}

func draftPath(path string) string {
	folder, name := filepath.Split(path)
	return filepath.Join(folder, "."+name+".penstock")
}

// claimDraft returns an empty draft, or sqlite3.BUSY if another copy has it.
func claimDraft(ctx context.Context, path string) (*draft, error) {
	for {
		guard, err := openFile(ctx, draftPath(path), create)
		if err != nil {
			return nil, err
		}
		d := &draft{guard: guard, path: path}
		size, moved, err := d.lock()
		switch {
		case err != nil:
			return nil, errors.Join(err, guard.Close())
		case moved:
			err = guard.Close()
		case size > 0:
			// Not truncated: its copy may have died just after linking it.
			err = d.discard()
		default:
			return d, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// lock takes the write lock until the guard closes. It goes past SQL,
// which would first read what a killed copy left half written.
func (d *draft) lock() (size int64, moved bool, err error) {
	pointer, err := d.guard.FileControl(mainSchema, sqlite3.FCNTL_FILE_POINTER)
	if err != nil {
		return 0, false, err
	}
	file, _ := vfsutil.UnwrapFile[vfs.FileHasMoved](pointer.(vfs.File))
	if file.Lock(vfs.LOCK_SHARED) != nil || file.Lock(vfs.LOCK_RESERVED) != nil {
		return 0, false, sqlite3.BUSY
	}
	if size, err = file.Size(); err != nil {
		return 0, false, err
	}
	moved, err = file.HasMoved()
	return size, moved, err
}

// start readies the draft for rows. Pages of 16 KiB load a tenth faster than
// the default, and a file that is thrown away on failure needs no journal.
func (d *draft) start(ctx context.Context) (err error) {
	// SQLite would play the journal of a deleted database into the new one.
	for _, suffix := range [...]string{"-journal", "-wal", "-shm"} {
		if err := os.Remove(d.path + suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	if d.db, err = openDatabase(ctx, draftPath(d.path), guarded); err != nil {
		return err
	}
	return d.db.Exec("PRAGMA page_size = 16384; PRAGMA journal_mode = OFF")
}

// publish gives a committed draft its name. Unlike a rename, a link never
// replaces a file.
func (d *draft) publish() error {
	switch err := os.Link(draftPath(d.path), d.path); {
	case errors.Is(err, os.ErrExist):
		return errors.New("another program made the database during the copy, and it was left alone; run the copy again")
	case err != nil:
		return fmt.Errorf("%w; on a file system without hard links, make an empty file of that name and run the copy again", err)
	}
	if err := d.discard(); err != nil || runtime.GOOS == "windows" { // which cannot sync a folder
		return err
	}
	folder, err := os.Open(filepath.Dir(d.path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// discard removes the hidden name and closes the draft, if it is still open.
func (d *draft) discard() error {
	guard := d.guard
	if d.guard = nil; guard == nil {
		return nil
	}
	var err error
	if d.db != nil {
		err = d.db.Close()
	}
	if runtime.GOOS == "windows" { // which removes no open file
		return errors.Join(err, guard.Close(), os.Remove(draftPath(d.path)))
	}
	return errors.Join(err, os.Remove(draftPath(d.path)), guard.Close())
}
