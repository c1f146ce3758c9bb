package file

import (
	"os"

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
