package file

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// lock holds f until it is closed or the process ends, or returns errLocked.
// Locks bar readers here, so it takes a byte far beyond any file's end.
func lock(f *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, &windows.Overlapped{OffsetHigh: 1 << 30})
	if err == windows.ERROR_LOCK_VIOLATION {
		return errLocked
	}
	return os.NewSyscallError("LockFileEx", err)
}

// syncFolder does nothing: Windows cannot flush a folder.
func syncFolder(store, string) error { return nil }

// mayWrite sees only the read-only attribute of a file, not access lists.
func mayWrite(s store, path, name string) error {
	info, err := s.Stat(filepath.Join(path, name))
	if err == nil && !info.IsDir() && info.Mode()&0o200 == 0 {
		return os.ErrPermission
	}
	return err
}
