package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

const (
	// maxFolders bounds the search for .env files, not counting installed packages.
	maxFolders = 200_000
	// settled is the age from which a folder's time stamp can be trusted to show a later change.
	settled = 2 * time.Second
)

// packageFolders hold other people's published code. They are not searched, so that they stay
// quick to pass over and can be deleted whole.
var packageFolders = []string{"node_modules", "site-packages", "__pycache__"}

// A scanner finds the hidden and the read-only names in a workspace. It reads a folder again only
// when that has changed.
type scanner struct {
	mu   sync.Mutex
	top  folder
	seen map[string]fs.FileInfo // the .env files of the last scan
}

type folder struct {
	path     string
	info     fs.FileInfo // nil if it must be read again
	children []*folder
	findings
}

type findings struct {
	envFiles  []string // without links
	protected []string
	packages  []string
}

func (s *scanner) scan(ctx context.Context, p *Policy) (findings, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.top.path = p.Workspace()
	var all findings
	queue := []*folder{&s.top}
	for i, now := 0, time.Now(); i < len(queue); i++ {
		if i == maxFolders {
			return findings{}, fmt.Errorf("the workspace has over %d folders, too many to search for .env files: work in a smaller one", maxFolders)
		}
		if err := ctx.Err(); err != nil {
			return findings{}, err
		}
		f := queue[i]
		f.refresh(p, now)
		queue = append(queue, f.children...)
		all.envFiles = append(all.envFiles, f.envFiles...)
		all.protected = append(all.protected, f.protected...)
		all.packages = append(all.packages, f.packages...)
	}
	s.follow(&all)
	return all, nil
}

func (f *folder) refresh(p *Policy, now time.Time) {
	info, err := os.Lstat(f.path)
	if err == nil && f.info != nil && os.SameFile(info, f.info) && info.ModTime().Equal(f.info.ModTime()) && info.Mode() == f.info.Mode() {
		return
	}
	old := make(map[string]*folder, len(f.children))
	for _, child := range f.children {
		old[child.path] = child
	}
	*f = folder{path: f.path}
	if err != nil || !info.IsDir() {
		return
	}
	entries, err := os.ReadDir(f.path)
	if err != nil { // a command could make it readable, so it is kept as it is
		f.protected = []string{f.path}
		return
	}
	if now.Sub(info.ModTime()) > settled {
		f.info = info
	}
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() && !IsEnvFile(name) && !isProtectedName(name) {
			continue
		}
		path := filepath.Join(f.path, name)
		if isProtectedName(name) {
			f.protected = append(f.protected, path)
		}
		switch {
		case !entry.IsDir():
			if IsEnvFile(name) && !isDir(path) {
				f.envFiles = append(f.envFiles, Real(path))
			}
		case slices.Contains(packageFolders, name):
			f.packages = append(f.packages, path)
		case name == ".git" || p.Hides(path):
		case old[path] != nil:
			f.children = append(f.children, old[path])
		default:
			f.children = append(f.children, &folder{path: path})
		}
	}
}

// follow adds the .env files that were moved, with their folder, to where the scan does not look.
func (s *scanner) follow(all *findings) {
	now := map[string]fs.FileInfo{}
	note := func(path string) bool {
		info, err := os.Lstat(path)
		if err == nil {
			now[path] = info
		}
		return err == nil
	}
	all.envFiles = slices.DeleteFunc(all.envFiles, func(path string) bool { return !note(path) })
	var lost []fs.FileInfo
	for path, info := range s.seen {
		if now[path] != nil {
			continue
		}
		if note(path) {
			all.envFiles = append(all.envFiles, path)
		} else {
			lost = append(lost, info)
		}
	}
	for _, dir := range all.packages {
		if len(lost) == 0 {
			break
		}
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // it returns no error
			if err == nil && IsEnvFile(entry.Name()) {
				info, err := entry.Info()
				if err == nil && slices.ContainsFunc(lost, func(l fs.FileInfo) bool { return os.SameFile(l, info) }) && note(path) {
					all.envFiles = append(all.envFiles, path)
				}
			}
			return nil
		})
	}
	slices.Sort(all.envFiles)
	all.envFiles, s.seen = slices.Compact(all.envFiles), now
}

// nearbyEnvFiles lists the .env files outside the workspace that a command is likely to come across:
// in the home folder, in the folders above the workspace and in those beside it.
func (at *place) nearbyEnvFiles() (paths []string) {
	const maxBeside = 200
	if at.isolated {
		return nil
	}
	dirs, parent := []string{at.home}, filepath.Dir(at.root)
	for dir := at.root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, filepath.Dir(dir))
	}
	if beside, _ := os.ReadDir(parent); len(beside) <= maxBeside {
		for _, entry := range beside {
			if entry.IsDir() {
				dirs = append(dirs, filepath.Join(parent, entry.Name()))
			}
		}
	}
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); IsEnvFile(entry.Name()) && dir != at.root && !isDir(path) {
				paths = append(paths, Real(path))
			}
		}
	}
	return paths
}
