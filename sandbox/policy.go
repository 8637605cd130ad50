// Package sandbox holds the one path policy of the file tools and the shell, and runs commands
// under it: with bubblewrap on Linux and Seatbelt on macOS.
package sandbox

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// A Policy says which paths an agent may read and change. Only Root is required. Set the fields
// before the first use, which is when the file system is first looked at. It is safe for
// concurrent use.
type Policy struct {
	// Root is the workspace.
	Root string
	// Home is the folder whose credentials are hidden. Empty means the user's.
	Home string
	// Hidden lists more paths to hide, such as dolgo's state and config.
	Hidden []string
	// Readable lists folders outside the workspace that can be read, such as skills. They may lie
	// inside a hidden folder.
	Readable []string
	// Cache holds a folder for each workspace, with the sandbox's build caches, its temp folder and
	// long output. Empty means dolgo/sandbox in the user's cache folder.
	Cache string
	// Isolated is for a server with many users: commands see the workspace, Readable and the
	// system's programs, and nothing else of the host.
	Isolated bool

	once   sync.Once
	layout layout
}

// A layout is a policy with its paths made absolute and free of links.
type layout struct {
	root, home string
	own        string // this workspace's folder in the cache
	hidden     []string
	readable   []string
	protected  []string // read-only wherever they are, beside the names in protectedNames
}

// ErrDenied is in every error by which a [Policy] refuses a path.
var ErrDenied = errors.New("access denied")

// A Path is a place that a [Policy] allows, with all links resolved.
type Path struct {
	Abs string
	// Dir is the workspace or a readable folder, and Rel the way from there ("." for Dir itself).
	// Open Rel through an [os.Root] on Dir, so that a link made in the meantime cannot lead out.
	Dir, Rel string
}

func (p *Policy) paths() *layout {
	p.once.Do(func() {
		l := &p.layout
		home, _ := os.UserHomeDir()
		userCache, _ := os.UserCacheDir()
		l.root = Real(p.Root)
		if home = cmp.Or(p.Home, home); home != "" {
			l.home = Real(home)
		}
		cache := Real(cmp.Or(p.Cache, filepath.Join(cmp.Or(userCache, os.TempDir()), "dolgo", "sandbox")))
		sum := sha256.Sum256([]byte(l.root))
		l.own = filepath.Join(cache, hex.EncodeToString(sum[:8]))
		l.hidden = append(credentials(l.home), cache)
		l.readable = []string{filepath.Join(l.own, "output")}
		for _, path := range p.Hidden {
			l.hidden = append(l.hidden, Real(path))
		}
		for _, path := range p.Readable {
			l.readable = append(l.readable, Real(path))
		}
		l.protected = protectedPaths(l.root, l.home)
	})
	return &p.layout
}

// Workspace is Root as an absolute path without links.
func (p *Policy) Workspace() string { return p.paths().root }

// HomeDir is the home folder without links, or empty if there is none.
func (p *Policy) HomeDir() string { return p.paths().home }

// OutputDir is where the shell keeps output that is too long for a result. It is readable.
func (p *Policy) OutputDir() string { return p.paths().readable[0] }

// Read resolves a name, relative to the workspace or absolute, if it may be read. It need not exist.
func (p *Policy) Read(name string) (Path, error) {
	l := p.paths()
	if strings.ContainsRune(name, 0) {
		return Path{}, fmt.Errorf("%w: %q holds a NUL character", ErrDenied, name)
	}
	given := p.Abs(name)
	abs := Real(given)
	if p.Hides(abs) || IsEnvFile(filepath.Base(given)) && !isDir(abs) {
		return Path{}, fmt.Errorf("%w: %s may hold secrets and is hidden", ErrDenied, name)
	}
	for _, dir := range append([]string{l.root}, l.readable...) {
		if Within(dir, abs) {
			return Path{Abs: abs, Dir: dir, Rel: cmp.Or(below(dir, abs), ".")}, nil
		}
	}
	return Path{}, fmt.Errorf("%w: %s is outside the workspace", ErrDenied, name)
}

// Write resolves a name, relative to the workspace or absolute, if it may be created or changed.
func (p *Policy) Write(name string) (Path, error) {
	path, err := p.Read(name)
	switch {
	case err != nil:
		return Path{}, err
	case path.Dir != p.Workspace():
		return Path{}, fmt.Errorf("%w: %s is outside the workspace and can only be read", ErrDenied, name)
	case p.Protects(path.Abs) || p.Protects(p.Abs(name)):
		return Path{}, fmt.Errorf("%w: %s is read-only, since it can run code outside the sandbox or widen permissions; "+
			"change it with bash and escalate, or leave it to the user", ErrDenied, name)
	}
	return path, nil
}

// Abs makes a name absolute, from the workspace. It does not resolve links.
func (p *Policy) Abs(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(p.Workspace(), name)
}

// Hides reports whether an absolute path without links is hidden. It is cheap enough to call for
// each entry of a walk.
func (p *Policy) Hides(abs string) bool {
	l := p.paths()
	if IsEnvFile(filepath.Base(abs)) && !isDir(abs) { // a folder named .env is a virtual environment
		return true
	}
	// The nearest enclosing folder decides, so a workspace can lie inside dolgo's state.
	hidden := longestHolder(l.hidden, abs)
	return hidden > 0 && hidden > longestHolder(l.readable, abs) && (hidden > len(l.root) || !Within(l.root, abs))
}

// Protects reports whether an absolute path in the workspace is read-only.
func (p *Policy) Protects(abs string) bool {
	l := p.paths()
	if !Within(l.root, abs) {
		return false
	}
	for name := range strings.SplitSeq(below(l.root, abs), string(filepath.Separator)) {
		if isProtectedName(name) {
			return true
		}
	}
	return longestHolder(l.protected, abs) > 0
}

func longestHolder(dirs []string, abs string) (length int) {
	for _, dir := range dirs {
		if len(dir) > length && Within(dir, abs) {
			length = len(dir)
		}
	}
	return length
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
