package files

import (
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"
)

func TestHunksAreWhatTheDiffLibraryWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var before, after strings.Builder
		for i, kind := range rapid.SliceOfN(rapid.SampledFrom([]rune("      -+~")), 0, 80).Draw(t, "lines") {
			line := strings.Repeat("x", i) + "\n"
			if kind != '+' {
				before.WriteString(line)
			}
			if kind == '~' {
				after.WriteString("new ")
			}
			if kind != '-' {
				after.WriteString(line)
			}
		}
		end := rapid.SampledFrom([]string{"", "", "no newline"})
		text := before.String() + end.Draw(t, "old end")
		edits := udiff.Lines(text, after.String()+end.Draw(t, "new end"))
		want, err := udiff.ToUnified("a", "b", text, edits, contextLines)
		if got := hunks(text, edits); err != nil || got != strings.TrimPrefix(want, "--- a\n+++ b\n") {
			t.Fatalf("got\n%s\nwant\n%s%v", got, want, err)
		}
	})
}
