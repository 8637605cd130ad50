package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	// placeholderMode tells a placeholder, also one left by a crash, from a folder of the user's.
	placeholderMode = fs.ModeSticky | 0o755
	// watchNames is how long after its start a command is taken for the maker of a read-only name.
	// Later the name is more likely the user's own work.
	watchNames = 2 * time.Minute
)

// A reservation guards the read-only names that do not exist yet, since bubblewrap can only mount
// over what does. Empty folders stand in for .git and .dolgo while any command runs. The other
// names are renamed if they appear.
type reservation struct {
	placeholders []*flock.Flock
	absent       []string
	since        time.Time
}

func (at *place) reserve() (*reservation, error) {
	r := &reservation{since: time.Now()}
	for _, name := range []string{".git", ".dolgo"} {
		if err := r.hold(filepath.Join(at.root, name)); err != nil {
			r.release()
			return nil, err
		}
	}
	for _, path := range at.protected {
		if !exists(path) {
			r.absent = append(r.absent, path)
		}
	}
	return r, nil
}

// hold makes a placeholder or joins in one. Its lock is shared by the commands of all processes,
// because removing the folder would undo the mounts on it.
func (r *reservation) hold(path string) error {
	for {
		made := os.Mkdir(path, placeholderMode)
		info, err := os.Lstat(path)
		switch {
		case err != nil && made != nil && !errors.Is(made, fs.ErrExist):
			return nil // the workspace itself is read-only
		case err != nil:
			continue
		case !info.IsDir() || info.Mode()&fs.ModeSticky == 0 && made != nil:
			return nil
		}
		lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
		if err := lock.RLock(); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		locked, lockedErr := lock.Stat()
		if now, err := os.Lstat(path); err == nil && lockedErr == nil && os.SameFile(locked, now) {
			r.placeholders = append(r.placeholders, lock)
			return nil
		}
		if err := lock.Close(); err != nil {
			return err
		}
	}
}

func (r *reservation) release() {
	// An error means that another command needs the folder, or that the user has filled it.
	for _, shared := range r.placeholders {
		_ = shared.Close()
		sole := flock.New(shared.Path(), flock.SetFlag(os.O_RDONLY))
		if ok, _ := sole.TryLock(); ok {
			if info, err := os.Lstat(sole.Path()); err == nil && info.IsDir() {
				locked, err := sole.Stat()
				if err == nil && os.SameFile(locked, info) {
					_ = os.Remove(sole.Path())
				}
			}
		}
		_ = sole.Close()
	}
}

// disarm renames the read-only names that have appeared, and lists them.
func (r *reservation) disarm() (names []string) {
	if time.Since(r.since) > watchNames {
		return nil
	}
	for _, path := range r.absent {
		if dir := filepath.Dir(path); !exists(path) || Real(dir) != dir { // a link could lead to the user's own
			continue
		}
		harmless := path + ".blocked"
		for exists(harmless) {
			harmless += ".blocked"
		}
		if os.Rename(path, harmless) == nil {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}
