//go:build unix

package file

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// lock holds f until it is closed or the process ends, or returns errLocked.
func lock(f *os.File) error {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == syscall.EWOULDBLOCK {
		return errLocked
	}
	return os.NewSyscallError("flock", err)
}

// syncFolder makes the names in a folder durable.
func syncFolder(s store, path string) error {
	folder, err := s.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// mayWrite asks whether a name in a folder may be written, without touching it.
func mayWrite(s store, path, name string) error {
	folder, err := s.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.Faccessat(int(folder.Fd()), name, unix.W_OK, unix.AT_EACCESS)
}
