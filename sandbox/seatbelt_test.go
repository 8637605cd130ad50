//go:build unix

package sandbox

import (
	"regexp"
	"strings"
	"testing"
)

func TestSeatbeltProfile(t *testing.T) {
	at := &place{
		layout: &layout{root: "/Users/u/내 작업", hidden: []string{"/Users/u/.ssh", "/Users/u/c"}, readable: []string{"/Users/u/c/w/output"}},
		temp:   "/Users/u/c/w/tmp", cache: "/Users/u/c/w/cache",
	}
	profile, err := at.seatbelt(Workspace, nil)
	if err != nil {
		t.Fatal(err)
	}
	rest := profile
	for _, rule := range []string{ // the last rule that matches holds, so the order matters
		`(deny default)`, `(allow file-read*)`, `(deny file-read* file-write* (subpath "/Users/u/c"))`,
		`(allow file-read* file-write* (subpath "/Users/u/c/w/tmp"))`, `(allow file-read* file-write* (subpath "/Users/u/내 작업"))`,
		`(regex #"/\.[gG][iI][tT](/|$)")`, `(deny file-read-data`,
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, rule); !found {
			t.Fatalf("%s is missing or out of order in\n%s", rule, profile)
		}
	}
	bare := regexp.MustCompile(`"[^"]*"`).ReplaceAllString(profile, "")
	if strings.Count(bare, "(") != strings.Count(bare, ")") || strings.Contains(profile, "%!") {
		t.Errorf("malformed:\n%s", profile)
	}

	at.isolated = true
	if profile, _ := at.seatbelt(ReadOnly, nil); strings.Contains(profile, "localhost") || strings.Contains(profile, "(allow file-read*)") ||
		!strings.Contains(profile, `(deny file-write* (subpath "/Users/u/내 작업"))`) {
		t.Errorf("isolated and read-only:\n%s", profile)
	}
	at.root = "/Users/u/.claude/worktrees/x"
	if name := regexp.MustCompile(at.pastRoot(anyCase(".claude")) + "(/|$)"); name.MatchString(at.root+"/a.go") || !name.MatchString(at.root+"/.Claude/a") {
		t.Errorf("in a workspace below a read-only name: %v", name)
	}
	at.root = `/a")(allow default)("`
	if _, err := at.seatbelt(Workspace, nil); err == nil {
		t.Error("a quote in a path was accepted")
	}
}
