//go:build linux || darwin

package sqlite

import (
	"errors"
	"os"
	"runtime"
	"syscall"

	"github.com/dolgo-agent/dolgo"
)

func lockByte(fd uintptr, offset int64) error {
	err := setLock(fd, syscall.F_WRLCK, offset)
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
		return dolgo.ErrBusy
	}
	return os.NewSyscallError("fcntl", err)
}

func unlockByte(fd uintptr, offset int64) error { return setLock(fd, syscall.F_UNLCK, offset) }

// setLock uses F_OFD_SETLK, whose locks belong to the open file. Those of F_SETLK belong to the
// process, which loses them all when any part of it closes the file.
func setLock(fd uintptr, kind int16, offset int64) error {
	command := 37
	if runtime.GOOS == "darwin" {
		command = 90
	}
	return syscall.FcntlFlock(fd, command, &syscall.Flock_t{Type: kind, Start: offset, Len: 1})
}
