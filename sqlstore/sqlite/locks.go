package sqlite

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
)

// fileLocks gives each name one byte, far past the end of a file that stays empty. However many
// locks there are and however their holders end, that file is all there is on the disk.
type fileLocks struct{ file *os.File }

func openLocks(path string) (fileLocks, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, privateFile)
	return fileLocks{file}, err
}

func (l fileLocks) TryLock(name string) (unlock func(), err error) {
	sum := sha256.Sum256([]byte(name))
	offset := int64(binary.BigEndian.Uint64(sum[:]) >> 2)
	if err := l.control(lockByte, offset); err != nil {
		return nil, err
	}
	return func() { _ = l.control(unlockByte, offset) }, nil // fails once Close has let go of all
}

func (l fileLocks) control(action func(fd uintptr, offset int64) error, offset int64) (err error) {
	raw, closed := l.file.SyscallConn()
	if closed == nil {
		closed = raw.Control(func(fd uintptr) { err = action(fd, offset) })
	}
	if closed != nil {
		return fmt.Errorf("lock %s: %w", l.file.Name(), closed)
	}
	return err
}

func (l fileLocks) Close() error { return l.file.Close() }
