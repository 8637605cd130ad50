package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dolgo-agent/dolgo/sandbox"
)

var (
	// sureSigns show the sandbox's hand even if the line as a whole succeeded.
	sureSigns = []string{": read-only file system", ": network is unreachable", "hidden by dolgo's sandbox"}
	// signs show it in a command that failed.
	signs = []string{
		"read-only file system", "operation not permitted", "permission denied", "device or resource busy", "erofs", "eperm", "eacces",
		"network is unreachable", "could not resolve", "temporary failure", "name or service not known", "no such host", "nodename nor servname",
		"connection refused", "failed to connect", "couldn't connect", "cannot connect", "eai_again", "enotfound", "enetunreach", "econnrefused",
		"/.ssh", "/.aws", "/.gnupg", "/.kube", "/.docker", "/.config/", "/run/",
	}
)

// harmless matches the warning of a go build that has worked.
var harmless = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`go: writing stat cache: .*`) })

func looksBlocked(script, output string, status int) bool {
	if status != 0 && strings.Contains(script, "git stash") { // it fails without a word
		return true
	}
	output = strings.ToLower(harmless().ReplaceAllString(output, ""))
	shown := func(sign string) bool { return strings.Contains(output, sign) }
	return slices.ContainsFunc(sureSigns, shown) || status != 0 && slices.ContainsFunc(signs, shown)
}

func (s *Shell) blockedNote(confinement sandbox.Confinement) string {
	const limits = "the sandbox may have blocked this: it has no outside network, hides secrets, and "
	const writes = "writes only to $TMPDIR and the workspace, except .git and data too big for undo (which can be the whole workspace)"
	switch {
	case confinement == sandbox.ReadOnly:
		return limits + "in read-only mode the workspace cannot be changed"
	case s.Confine == nil || s.Sandbox.Policy().Isolated:
		return limits + writes
	}
	return limits + writes + ". If the task needs more, run it again with escalate"
}
