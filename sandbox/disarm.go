package sandbox

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// watchJobs is how long after its start a job is taken for the maker of a read-only name. Later
// the name is more likely the user's own work.
const watchJobs = 2 * time.Minute

// A nameSet knows read-only names by the folder that holds them, wherever that is moved.
type nameSet struct {
	mu      sync.Mutex
	folders map[[2]string][]fs.FileInfo // by name and, for a link, its target
}

// lacks reports whether a name is new, and may add it.
func (n *nameSet) lacks(path string, add bool) bool {
	target, _ := os.Readlink(path)
	key := [2]string{filepath.Base(path), target}
	folder, err := os.Lstat(filepath.Dir(path))
	n.mu.Lock()
	defer n.mu.Unlock()
	if err != nil || slices.ContainsFunc(n.folders[key], func(known fs.FileInfo) bool { return os.SameFile(known, folder) }) {
		return false
	}
	if n.folders == nil {
		n.folders = map[[2]string][]fs.FileInfo{}
	}
	if add {
		n.folders[key] = append(n.folders[key], folder)
	}
	return true
}

// A guard renames the read-only names that a command has made. Bubblewrap can only mount over what
// exists, so it cannot keep them from being made.
type guard struct {
	box     *Sandbox
	known   nameSet
	started time.Time
}

// readOnlyNames lists what a scan found, and the hooks and the like that exist.
func (s *Sandbox) readOnlyNames(found findings) (paths []string) {
	l := s.policy.paths()
	for _, path := range found.protected {
		if isProtectedName(filepath.Base(path)) {
			paths = append(paths, path)
		}
	}
	for _, path := range l.protected {
		if dir := filepath.Dir(path); exists(path) && Real(dir) == dir { // a link could lead to the user's own
			paths = append(paths, path)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		// A dolgo that works in a subfolder keeps its placeholders there.
		return slices.Contains(reservedNames, filepath.Base(path)) && (filepath.Dir(path) == l.root || isEmptyDir(path))
	})
}

func isEmptyDir(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0
}

func (s *Sandbox) startGuarded(at *place, spec Spec, mounts []mount, found findings) (*Command, error) {
	g := &guard{box: s, started: time.Now()}
	g.accept(s.readOnlyNames(found))
	s.guards.Store(g, nil)
	var outlived atomic.Bool
	spec.onExit = func(c *Command) {
		outlived.Store(c.Running())
		c.renamed = g.disarm(spec.Background)
	}
	c, err := at.start(spec, mounts)
	if err != nil {
		s.guards.Delete(g)
		return nil, err
	}
	release := c.cleanUp
	c.cleanUp = sync.OnceFunc(func() {
		if !c.Running() {
			<-c.exited
		}
		if outlived.Load() {
			g.disarm(true)
		}
		s.guards.Delete(g)
		release()
	})
	return c, nil
}

func (g *guard) accept(paths []string) {
	for _, path := range paths {
		g.known.lacks(path, true)
	}
}

// acceptNames keeps running jobs from being blamed for what an approved command has made.
func (s *Sandbox) acceptNames(before findings) {
	paths := sync.OnceValue(func() []string {
		after, _ := s.scanner.scan(context.Background(), s.policy)
		return slices.DeleteFunc(s.readOnlyNames(after), func(path string) bool { return slices.Contains(before.protected, path) })
	})
	for g := range s.guards.Range {
		g.(*guard).accept(paths())
	}
}

// disarm renames the names that have appeared, and lists them.
func (g *guard) disarm(isJob bool) (names []string) {
	if isJob && time.Since(g.started) > watchJobs {
		return nil
	}
	found, _ := g.box.scanner.scan(context.Background(), g.box.policy) // if it fails, so does the next command
	paths := g.box.readOnlyNames(found)
	slices.Sort(paths)
	for _, path := range slices.Backward(slices.Compact(paths)) {
		if !g.known.lacks(path, false) {
			continue
		}
		harmless := path + ".blocked"
		for exists(harmless) {
			harmless += ".blocked"
		}
		if os.Rename(path, harmless) == nil {
			names = append(names, below(g.box.policy.Workspace(), path))
		}
	}
	return names
}
