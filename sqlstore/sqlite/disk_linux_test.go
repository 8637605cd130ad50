package sqlite

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestFullFileSystem(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		t.Skip("cannot mount a small file system:", err)
	}
	t.Cleanup(func() { check(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	path, ballast := filepath.Join(dir, "dolgo.db"), filepath.Join(dir, "ballast")
	leave := func(bytes int64) {
		_ = os.WriteFile(ballast, make([]byte, 1<<20), 0o600) // takes what there is
		check(os.Truncate(ballast, must(os.Stat(ballast)).Size()-bytes))
	}

	leave(8 << 10)
	if _, err := Open(ctx, path); err == nil {
		t.Fatal("a store was made on a full disk")
	}
	check(os.Remove(ballast))
	store := openStore(t, path)
	leave(200 << 10)
	survivesFullDisk(t, store, func() { check(os.Remove(ballast)) })
}
