package replay_test

import (
	"slices"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/replay"
	"github.com/dolgo-agent/dolgo/tool/files"
)

// typos.jsonl is a recording of SmolLM2-135M-Instruct. No model is called and no file is touched.
func TestTypos(t *testing.T) {
	other := func(tool dolgo.Tool) bool { return tool.Name != "read_file" && tool.Name != "edit_file" }
	replay.Test(t, dolgo.Agent{
		System: "You fix spelling mistakes and change nothing else. Read a file before you edit it.",
		Tools:  slices.DeleteFunc(files.Tools(t.TempDir()), other),
	}, "typos.jsonl")
}
