package engine

import (
	"syscall"
	"time"
)

// cpuTime is what this process has used so far.
func cpuTime() time.Duration {
	var created, exited, kernel, user syscall.Filetime
	process, _ := syscall.GetCurrentProcess()
	syscall.GetProcessTimes(process, &created, &exited, &kernel, &user)
	return time.Duration(kernel.HighDateTime+user.HighDateTime)<<32*100 + (time.Duration(kernel.LowDateTime)+time.Duration(user.LowDateTime))*100
}
