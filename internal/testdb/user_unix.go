//go:build unix

package testdb

import (
	"os"
	"syscall"
)

// unprivileged returns how to run a server that keeps its files in dir. Its own
// process group spares it a Ctrl-C, so that it is stopped in good order.
func unprivileged(dir string) (*syscall.SysProcAttr, error) {
	if os.Geteuid() != 0 {
		return &syscall.SysProcAttr{Setpgid: true}, nil
	}
	const nobody = 65534
	return &syscall.SysProcAttr{Setpgid: true, Credential: &syscall.Credential{Uid: nobody, Gid: nobody}},
		os.Chown(dir, nobody, nobody)
}
