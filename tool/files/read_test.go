package files

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestReadShowsTheSameLinesHoweverTheyAreSaved(t *testing.T) {
	for _, content := range []string{
		"가\n\tb\n", "가\n\tb", "가\r\n\tb\r\n", "가\r\tb\r", "가\r\n\tb\n", "\uFEFF가\r\n\tb",
		"\xFF\xFE\x00\xAC\r\x00\n\x00\t\x00b\x00", "\xFE\xFF\xAC\x00\x00\n\x00\t\x00b",
	} {
		d := newDesk(t, map[string]string{"a": content})
		d.gives("read_file", args{"path": "a"}, "1|가\n2|\tb")
		d.gives("grep", args{"pattern": `^가$|^\sb$`}, "a:1:가\na:2:\tb")
	}
	d := newDesk(t, map[string]string{"a": nfd("한글\n"), "empty": "", "sub/b": ""})
	d.gives("read_file", args{"path": "a"}, "1|한글\n[stored decomposed (NFD), shown composed]")
	d.gives("grep", args{"pattern": "한글"}, "a:1:한글")
	d.gives("read_file", args{"path": "empty"}, "[empty file]")
	d.declines("read_file", args{"path": "none"}, "none")
	d.declines("read_file", args{"path": "sub"}, "folder")
	d.declines("read_file", args{"path": "a", "offset": 2}, "only 1 line")
}

func TestPagesJoinUp(t *testing.T) {
	var content, want, got strings.Builder
	for i := 1; i <= 5000; i++ {
		line := strings.Repeat("한", i%40)
		fmt.Fprintln(&content, line)
		fmt.Fprintf(&want, "%d|%s\n", i, line)
	}
	d := newDesk(t, map[string]string{"a": content.String()})
	for offset, more := 1, true; more; {
		text := d.ok("read_file", args{"path": "a", "offset": offset}).Text
		if len(text) > maxResult+200 {
			t.Fatalf("a page of %d bytes", len(text))
		}
		page, next, found := strings.Cut(text, "\n[5000 lines in all; go on with offset=")
		_, _ = fmt.Sscanf(next, "%d", &offset)
		got.WriteString(page + "\n")
		more = found
	}
	if got.String() != want.String() {
		t.Error("the pages are not the file")
	}
	d.gives("read_file", args{"path": "a", "offset": 2, "limit": 1}, "2|한한\n[5000 lines in all; go on with offset=3]")
}

func TestAMinifiedFile(t *testing.T) {
	for shift := range 4 {
		filler := strings.Repeat("x", shift) + strings.Repeat("한😀", 5<<20/14)
		d := newDesk(t, map[string]string{"min.js": filler + "NEEDLE" + filler + "\nlast\n"})
		for _, c := range []struct {
			tool, want string
			args       args
			most       int
		}{
			{"read_file", "…\n2|last\n[long lines are cut", args{"path": "min.js"}, 3000},
			{"read_file", "grep", args{"path": "min.js", "limit": 1}, maxResult + 1000},
			{"grep", "😀NEEDLE", args{"pattern": "NEEDLE"}, 1000},
		} {
			if got := d.ok(c.tool, c.args).Text; len(got) > c.most || !strings.Contains(got, c.want) || strings.ContainsRune(got, utf8.RuneError) {
				t.Errorf("%s %v gave %d bytes: %.300q", c.tool, c.args, len(got), got)
			}
		}
	}
}

func TestACutNeverLeavesPartOfASecret(t *testing.T) {
	const key = "sk-canary-0123456789abcdef"
	for at := range 400 {
		line := strings.Repeat("x ", 300)[:at] + `"` + key + `"` + strings.Repeat(" y", 300)
		if got := strings.ReplaceAll(excerpt(line, 200, excerptBytes), key, ""); strings.ContainsAny(got, "sf") {
			t.Fatalf("part of the key is in %q", got)
		}
	}
}

func TestAFileTooBigToChangeIsStillRead(t *testing.T) {
	d := newDesk(t, map[string]string{"log": strings.Repeat("line\n", 5000)})
	d.must(os.Truncate(d.path("log"), 1<<32))
	d.gives("read_file", args{"path": "log", "limit": 1}, "1|line\n[go on with offset=2]")
	d.declines("edit_file", args{"path": "log", "old": "line", "new": "x"}, "64 MB")
}

func TestImagesGoByTheirContent(t *testing.T) {
	picture := func(width int) string {
		var data bytes.Buffer
		_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 2)))
		return data.String()
	}
	d := newDesk(t, map[string]string{
		"shot": picture(2), "a.png": "only text\n", "bmw.txt": "BMW makes cars\n", "broken.png": picture(2)[:12], "wide.png": picture(9000),
		"zip": "PK\x03\x04\x00\x00",
	})
	if r := d.ok("read_file", args{"path": "shot"}); len(r.Images) != 1 || string(r.Images[0].Data) != picture(2) {
		t.Errorf("got %+v", r)
	}
	for name, want := range map[string]string{
		"a.png": "1|only text", "bmw.txt": "1|BMW", "broken.png": "cannot be shown", "wide.png": "9000x2", "zip": "application/zip, 6 bytes",
	} {
		if r := d.ok("read_file", args{"path": name}); len(r.Images) != 0 || !strings.Contains(r.Text, want) {
			t.Errorf("%s: %q with %d images", name, r.Text, len(r.Images))
		}
	}
}
