//go:build linux || darwin

package files

import (
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnEditChangesNothingElseAboutTheFile(t *testing.T) {
	d := newDesk(t, map[string]string{"run.sh": "one\n", "linked": "one\n", "locked": "one\n"})
	name := d.path("run.sh")
	if os.Getuid() == 0 {
		d.must(os.Chown(name, 1234, 5678))
	}
	d.must(os.Chmod(name, 0o751))
	hasAttribute := unix.Setxattr(name, "user.note", []byte("kept"), 0) == nil
	before, _ := os.Stat(name)
	d.ok("edit_file", args{"path": "run.sh", "old": "one", "new": "two"})
	after, _ := os.Stat(name)
	was, is := before.Sys().(*syscall.Stat_t), after.Sys().(*syscall.Stat_t)
	if after.Mode() != before.Mode() || was.Uid != is.Uid || was.Gid != is.Gid || os.SameFile(before, after) {
		t.Errorf("want an atomic replacement with the same mode and owner: %+v became %+v", was, is)
	}
	value := make([]byte, 4)
	if _, err := unix.Getxattr(name, "user.note", value); hasAttribute && string(value) != "kept" {
		t.Errorf("attribute %q, %v", value, err)
	}

	d.must(os.Link(d.path("linked"), d.path("twin")))
	d.ok("edit_file", args{"path": "linked", "old": "one", "new": "1"})
	d.holds("twin", "1\n")

	d.must(os.Chmod(d.path("locked"), 0o444))
	d.declines("edit_file", args{"path": "locked", "old": "one", "new": "two"}, "read-only")
	d.gives("glob", args{"pattern": "*"}, "linked\nlocked\nrun.sh\ntwin")
}

func TestAPipeDoesNotHang(t *testing.T) {
	d := newDesk(t, nil)
	d.must(unix.Mkfifo(d.path("pipe"), 0o644))
	d.must(unix.Mkfifo(d.path(".gitignore"), 0o644))
	d.declines("read_file", args{"path": "pipe"}, "not a regular file")
	d.declines("write_file", args{"path": "pipe", "content": "x"}, "not a regular file")
	d.gives("grep", args{"pattern": "x"}, "No matches.")
}
