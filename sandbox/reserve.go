package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// placeholderMode tells a placeholder, also one left by a crash, from a folder of the user's.
const placeholderMode = fs.ModeSticky | 0o755

var reservedNames = []string{".git", ".dolgo"}

// A reservation keeps empty folders in the place of reservedNames while any command runs, since
// bubblewrap can only mount over what exists. A [guard] sees to the other read-only names.
type reservation struct{ placeholders []*flock.Flock }

func (at *place) reserve() (*reservation, error) {
	r := new(reservation)
	for _, name := range reservedNames {
		if err := r.hold(filepath.Join(at.root, name)); err != nil {
			r.release()
			return nil, err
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
