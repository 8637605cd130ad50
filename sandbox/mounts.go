package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type access int

// Of two mounts on one path, the later access in this list wins.
const (
	pinned  access = iota // writable where it would be anyway, but not to be renamed
	special               // /dev and /proc
	scratch               // writable, but not what the host has there
	hidden
	writable
	readable
	masked // hidden, even where it was named as readable
)

// A mount gives a path and all below it an access, unless a deeper mount says otherwise.
type mount struct {
	path   string
	access access
	source string // empty for the host's own path
}

// systemFolders are all that an isolated command sees of the host.
const systemFolders = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d
	/etc/ssl/certs /etc/ssl/openssl.cnf /etc/localtime /etc/nsswitch.conf /etc/hosts /etc/passwd /etc/group /etc/fonts /etc/mime.types`

// baseMounts lays out what the policy says without a look into the workspace.
func (at *place) baseMounts(confinement Confinement) []mount {
	mounts := []mount{{"/tmp", scratch, at.temp}, {"/dev", special, ""}, {"/proc", special, ""}, {at.cache, writable, ""}, {at.root, writable, ""}}
	add := func(access access, paths ...string) {
		for _, path := range paths {
			mounts = append(mounts, mount{path: path, access: access})
		}
	}
	if confinement == ReadOnly {
		add(readable, at.root)
	}
	add(hidden, at.hidden...)
	add(readable, at.readable...)
	if at.isolated {
		add(readable, strings.Fields(systemFolders)...)
		add(hidden, at.hostFolders()...)
		return mounts
	}
	add(readable, "/", "/run/current-system")
	add(hidden, "/run")
	varTemp := Real("/var/tmp")
	mounts = append(mounts, mount{varTemp, scratch, at.temp})
	// The private temp folder must not cover tools, or the rest of the repository.
	repo, _ := findRepository(at.root)
	for _, path := range append(toolFolders(at.env), repo.top, repo.dir, repo.common) {
		if temp := longestHolder([]string{"/tmp", varTemp}, path); temp > 0 && temp < len(path) && !Within(at.root, path) && longestHolder(at.hidden, path) == 0 {
			add(readable, path)
		}
	}
	add(masked, sockets()...)
	return mounts
}

// hostFolders lists the server's own places, in case they lie among the system's.
func (at *place) hostFolders() []string {
	cwd, _ := os.Getwd()
	folders := []string{at.home, Real(cwd), filepath.Dir(at.root), "/usr/src", "/usr/local/etc", "/usr/local/var"}
	return slices.DeleteFunc(folders, func(path string) bool {
		return path == "" || path == "/" || path == "/usr" || slices.Contains(filepath.SplitList(systemPath), path)
	})
}

// sockets lists the host's sockets that have a name. A read-only mount does not stop a connection.
func sockets() (paths []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if i := strings.Index(line, " /"); i >= 0 {
			paths = append(paths, strings.TrimSuffix(line[i+1:], "\n"))
		}
	}
	slices.Sort(paths)
	var found []string
	for _, path := range slices.Compact(paths) {
		if Within("/run", path) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
			found = append(found, Real(path))
		}
	}
	return found
}

// readOnly makes paths in the workspace read-only.
func (at *place) readOnly(paths []string) (mounts []mount) {
	for _, path := range paths {
		// A link may lead anywhere, and must not bring its target into view.
		if path = Real(path); Within(at.root, path) && longestHolder(at.hidden, path) <= len(at.root) {
			mounts = append(mounts, mount{path: path, access: readable})
		}
	}
	return mounts
}

// stillWritable lists the build folders at the top of a workspace that is read-only as a whole.
func (at *place) stillWritable(kept []string) (mounts []mount) {
	if !slices.Contains(kept, at.root) {
		return nil
	}
	for _, name := range madeFolders {
		if path := filepath.Join(at.root, name); isDir(path) && Real(path) == path && longestHolder(at.hidden, path) <= len(at.root) {
			mounts = append(mounts, mount{path: path, access: writable})
		}
	}
	return mounts
}

// condense replaces the deepest of very many paths by their folders, since each costs a mount.
func condense(paths []string) []string {
	const maxPaths = 200
	depth := func(path string) int { return strings.Count(path, string(filepath.Separator)) }
	for len(paths) > maxPaths {
		deepest := depth(slices.MaxFunc(paths, func(a, b string) int { return depth(a) - depth(b) }))
		for i, path := range paths {
			if depth(path) == deepest {
				paths[i] = filepath.Dir(path)
			}
		}
		slices.Sort(paths)
		paths = slices.Compact(paths)
	}
	return paths
}

// pins keep the folders above a hook or the like from being moved aside and made anew.
func (at *place) pins() (mounts []mount) {
	for _, path := range at.protected {
		for dir := filepath.Dir(path); len(dir) > len(at.root); dir = filepath.Dir(dir) {
			if Real(dir) == dir {
				mounts = append(mounts, mount{path: dir, access: pinned})
			}
		}
	}
	return mounts
}

// arrange orders mounts from the top down, and drops those that would change nothing.
func arrange(mounts []mount) []mount {
	slices.SortStableFunc(mounts, func(a, b mount) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), cmp.Compare(a.path, b.path), cmp.Compare(a.access, b.access))
	})
	var kept []mount
	for i, m := range mounts {
		if i+1 < len(mounts) && mounts[i+1].path == m.path {
			continue
		}
		around := mount{access: hidden}
		for _, outer := range kept {
			if Within(outer.path, m.path) {
				around = outer
			}
		}
		if m.access == masked {
			m.access = hidden
		}
		if m.access == pinned {
			if around.access != writable {
				continue
			}
			m.access = writable
		}
		shown := around.access == readable || around.access == writable
		needless := m.access == hidden && !shown || m.access == readable && around.access == readable && m.source == ""
		if !needless && (m.access == scratch || exists(m.path)) {
			kept = append(kept, m)
		}
	}
	return kept
}
