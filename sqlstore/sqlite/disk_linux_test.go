package sqlite

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
)

// smallDisk returns a path on a file system of its own, and functions that fill and free that.
func smallDisk(t *testing.T) (path string, leave func(bytes int64), free func()) {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m"); err != nil {
		t.Skip("cannot mount a small file system:", err)
	}
	t.Cleanup(func() { check(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	ballast := filepath.Join(dir, "ballast")
	leave = func(bytes int64) {
		_ = os.WriteFile(ballast, make([]byte, 2<<20), 0o600) // takes what there is
		check(os.Truncate(ballast, must(os.Stat(ballast)).Size()-bytes))
	}
	return filepath.Join(dir, "dolgo.db"), leave, func() { check(os.Remove(ballast)) }
}

func TestFullFileSystem(t *testing.T) {
	path, leave, free := smallDisk(t)
	leave(8 << 10)
	if _, err := Open(ctx, path); err == nil {
		t.Fatal("a store was made on a full disk")
	}
	free()
	store := openStore(t, path)
	leave(reserveSize + 200<<10)
	survivesFullDisk(t, store, free)
}

func TestResultOutlivesTheCallThatFillsTheDisk(t *testing.T) {
	path, leave, free := smallDisk(t)
	store, runs, output := must(Open(ctx, path)), 0, strings.Repeat("y", 30_000)
	fill := dolgo.NewTool("fill", "Fills the disk.", func(context.Context, struct{}) (string, error) {
		if runs++; runs == 1 {
			leave(0)
		}
		return output, nil
	})
	use := dolgotest.Use("fill", "{}")
	agent := dolgo.Agent{Model: dolgotest.NewModel(use, use, dolgotest.Say("done")), Tools: []dolgo.Tool{fill}}
	session := must(dolgo.CreateSession(ctx, store, dolgo.SessionInfo{}))
	if _, err := agent.Run(ctx, session, "go"); err == nil || !strings.Contains(err.Error(), "full") || runs != 1 {
		t.Fatalf("the run ended with %v after %d calls", err, runs)
	}
	check(store.Close())

	session = must(dolgo.OpenSession(ctx, openStore(t, path), session.ID()))
	if !slices.ContainsFunc(must(session.Events(ctx)), func(e dolgo.Event) bool { return e.ToolResult != nil && e.ToolResult.Text == output }) {
		t.Error("the result was lost")
	}
	free()
	if result := must(agent.Resume(ctx, session)); result.Text != "done" || runs != 2 {
		t.Errorf("got %+v after %d calls", result, runs)
	}
}
