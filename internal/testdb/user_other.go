//go:build !unix

package testdb

import (
	"errors"
	"syscall"
)

func unprivileged(string) (*syscall.SysProcAttr, error) {
	return nil, errors.New("test servers run only on Unix; run scripts/test there")
}
