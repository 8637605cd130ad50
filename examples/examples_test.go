package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dolgo-agent/dolgo/dolgotest"
)

func TestExamplesRunAgainstTheFakeAPI(t *testing.T) {
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", bin, "./...").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	roll := dolgotest.Call("roll", "")
	for name, c := range map[string]struct {
		script      []dolgotest.Turn
		shows, sent string
	}{
		"assistant":  {[]dolgotest.Turn{dolgotest.Use("list_reminders", ""), dolgotest.Say("None yet.")}, "None yet.", "No pending reminders"},
		"chat":       {[]dolgotest.Turn{dolgotest.Use("add", `{"A":40,"B":2}`), dolgotest.Say("Forty-two.")}, "Forty-two.", `"42"`},
		"middleware": {[]dolgotest.Turn{dolgotest.Blocks(roll, roll, roll), dolgotest.Say("Two dice.")}, "turn 2: 3 messages", "quota of 2"},
		"typofix": {[]dolgotest.Turn{
			dolgotest.Use("read_file", `{"path":"a.md"}`),
			dolgotest.Use("edit_file", `{"path":"a.md","old":"teh","new":"the"}`),
			dolgotest.Say("Fixed."),
		}, "+the end", "teh end"},
	} {
		t.Run(name, func(t *testing.T) {
			server := dolgotest.NewServer(t, dolgotest.NewModel(c.script...))
			cmd := exec.Command(filepath.Join(bin, name), "a.md")
			cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader("What is 40 plus 2?\n")
			cmd.Env = []string{"HOME=" + t.TempDir(), "MODEL=anthropic/claude-opus-5-5", "ANTHROPIC_API_KEY=fake", "ANTHROPIC_BASE_URL=" + server.URL}
			if err := os.WriteFile(filepath.Join(cmd.Dir, "a.md"), []byte("teh end\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			out, err := cmd.CombinedOutput()
			if err != nil || !strings.Contains(string(out), c.shows) {
				t.Fatalf("%v\n%s", err, out)
			}
			if last := server.Bodies()[len(c.script)-1]; !strings.Contains(string(last), c.sent) {
				t.Errorf("no %s in the last request:\n%s", c.sent, last)
			}
		})
	}
}
