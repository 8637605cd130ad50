package sandbox

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// seatbeltBase denies everything but what command-line tools need of the system. The keychain,
// the pasteboard, Launch Services, Apple events and name resolution are left out on purpose.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow file-map-executable)
(allow system-socket (socket-domain AF_UNIX))
(allow signal (target same-sandbox))
; It takes both denials to hide the environment of other processes.
(deny sysctl-read (sysctl-name-prefix "kern.procargs") (sysctl-name-prefix "kern.proc."))
(deny process-info*)
(allow process-info* (target same-sandbox))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center") (global-name "com.apple.system.logger") (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.PowerManagement.control"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/random") (literal "/dev/urandom")
  (literal "/dev/dtracehelper") (literal "/dev/ptmx") (subpath "/dev/fd"))
; Apple's bash keeps here-documents there, whatever TMPDIR says.
(allow file-read* file-write* (regex #"^/private/(var/)?tmp/sh-thd"))
`

// seatbeltShared adds the rest of the file system, and loopback, which on macOS is the host's.
const seatbeltShared = `(allow file-read*)
(deny file-read* (regex #"^/dev/ttys"))
; A dual-stack socket does not count as localhost when it binds.
(allow network-bind (local ip "*:*"))
(allow network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
`

const seatbeltIsolated = `(allow file-read* (literal "/")
  (subpath "/usr") (subpath "/bin") (subpath "/sbin") (subpath "/System/Library") (subpath "/System/Cryptexes")
  (subpath "/System/Volumes/Preboot/Cryptexes") (subpath "/Library/Developer") (subpath "/Library/Apple")
  (subpath "/private/var/db/timezone") (subpath "/private/var/select") (subpath "/private/etc/ssl"))
(allow file-read-metadata (vnode-type DIRECTORY) (vnode-type SYMLINK))
`

// seatbelt returns the profile for sandbox-exec. Of the rules that match, the last one holds.
func (at *place) seatbelt(confinement Confinement, readOnly []mount) (string, error) {
	mounts := append([]mount{{path: at.root, access: writable}, {path: at.temp, access: writable}, {path: at.cache, access: writable}}, readOnly...)
	if confinement == ReadOnly {
		mounts[0].access = readable
	}
	profile, secret := seatbeltBase+seatbeltShared, at.hidden
	if at.isolated {
		profile, secret = seatbeltBase+seatbeltIsolated, slices.Concat(at.hidden, at.hostFolders())
	}
	for _, path := range secret {
		mounts = append(mounts, mount{path: path, access: hidden})
	}
	for _, path := range at.readable {
		mounts = append(mounts, mount{path: path, access: readable})
	}
	slices.SortStableFunc(mounts, func(a, b mount) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), cmp.Compare(a.access, b.access))
	})

	var rules strings.Builder
	for _, m := range mounts {
		if strings.ContainsFunc(m.path, func(r rune) bool { return r == '"' || r == '\\' || unicode.IsControl(r) }) {
			return "", fmt.Errorf("a Seatbelt profile cannot name %q", m.path)
		}
		format := `(deny file-read* file-write* (subpath "%[1]s"))(allow file-read-metadata (require-all (subpath "%[1]s") (vnode-type DIRECTORY)))`
		switch m.access {
		case writable:
			format = `(allow file-read* file-write* (subpath "%[1]s"))`
		case readable:
			format = `(allow file-read* (subpath "%[1]s"))(deny file-write* (subpath "%[1]s"))`
		default:
		}
		fmt.Fprintf(&rules, format+"\n", m.path)
	}
	// Rules go by path, so what they guard must not be moved with a folder above it.
	for _, m := range mounts {
		for dir := filepath.Dir(m.path); len(dir) > len(at.root) && Within(at.root, dir); dir = filepath.Dir(dir) {
			fmt.Fprintf(&rules, "(deny file-write-unlink (literal \"%s\"))\n", dir)
		}
	}

	outsidePackages := fmt.Sprintf(`(subpath "%s") (require-not (regex #"%s/"))`, at.root, at.pastRoot("("+strings.Join(packageFolders, "|")+")"))
	for _, name := range protectedNames {
		fmt.Fprintf(&rules, "(deny file-write* (require-all %s (regex #\"%s(/|$)\")))\n", outsidePackages, at.pastRoot(anyCase(name)))
	}
	// A .env file is denied in package folders too, where its folder could have been moved.
	envFile := fmt.Sprintf(`(regex #"/%s(\.[^/]*)?$") (require-not (vnode-type DIRECTORY)) (require-not (regex #"(%s)$"))`,
		anyCase(".env"), strings.ReplaceAll(strings.Join(envTemplates, "|"), ".", `\.`))
	fmt.Fprintf(&rules, "(deny file-read-data (require-all (require-not (subpath \"%s\")) %s))\n", at.temp, envFile)
	fmt.Fprintf(&rules, "(deny file-write* (require-all %s %s))\n", outsidePackages, envFile)
	fmt.Fprintf(&rules, `(allow network-bind (local unix-socket (subpath "%[1]s")))(allow network-outbound (remote unix-socket (subpath "%[1]s")))`, at.temp)
	return profile + rules.String(), nil
}

// pastRoot makes a pattern for a name pass over the workspace's own path, which may hold it too, as
// .claude/worktrees/x does.
func (at *place) pastRoot(name string) string {
	pattern, whole := "/"+name, regexp.MustCompile("^"+name+"$")
	for part := range strings.SplitSeq(at.root, "/") {
		if whole.MatchString(part) {
			pattern += "/(.*/)?" + name
		}
	}
	return pattern
}

// anyCase makes a regular expression of a file name, for a file system that ignores case.
func anyCase(name string) string {
	var b strings.Builder
	for _, r := range name {
		switch {
		case unicode.IsLetter(r):
			fmt.Fprintf(&b, "[%c%c]", unicode.ToLower(r), unicode.ToUpper(r))
		case r == '.':
			b.WriteString(`\.`)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
