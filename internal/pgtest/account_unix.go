//go:build unix

package pgtest

import (
	"os"
	"syscall"
)

type account = *syscall.SysProcAttr

const nobody = 65534

// accountFor picks who runs the server, which refuses root, and hands them the paths.
func accountFor(paths ...string) (account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	for _, path := range paths {
		if err := os.Chown(path, nobody, nobody); err != nil {
			return nil, err
		}
	}
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}, nil
}

func quit(server *os.Process) error { return server.Signal(syscall.SIGQUIT) }
