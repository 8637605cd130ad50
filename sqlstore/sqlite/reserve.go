package sqlite

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
)

// reserveSize holds several tool results of the largest size.
const reserveSize = 512 << 10

// A reserve is the path of a file that only takes up room.
type reserve string

func (r reserve) Keep() error {
	if info, err := os.Stat(string(r)); err == nil && info.Size() >= reserveSize {
		return nil
	}
	file, err := os.OpenFile(string(r), os.O_WRONLY|os.O_CREATE, privateFile)
	if err != nil {
		return err
	}
	defer file.Close()
	// Zeros would take no room on a file system that compresses.
	if _, err := io.CopyN(file, rand.NewChaCha8([32]byte{}), reserveSize); err != nil {
		r.Release()
		return fmt.Errorf("the disk is full, or cannot be written: %w", err)
	}
	return nil
}

// Release empties the file, because another process may have it open.
func (r reserve) Release() { _ = os.Truncate(string(r), 0) }
