package config

import (
	"strings"
	"testing"
)

func TestDotenvKeepsTheKey(t *testing.T) {
	const key = "LM_API_TOKEN=fake-key\n"
	t.Setenv("LM_API_TOKEN", "")
	for name, tt := range map[string]struct{ content, warning string }{
		"BOM and CRLF":  {"\ufeffexport LM_API_TOKEN='fake-key'\r\n", ""},
		"CR":            {"# keys\rLM_API_TOKEN=fake-key\r", ""},
		"CP949 comment": {"# \xc5\xb0\n" + key, ""},
		"shell line":    {"source ../.env\nmy-name=1\n" + key, ""},
		"open quote":    {"NAME=\"app\n" + key + "TITLE=\"x\"\n", ""},
		"broken key":    {key + "XAI_API_KEY=\"canary\n", ".env:2 is not used"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			write(t, ".env", tt.content)
			var c Config
			c.readDotenv()
			got, warnings := c.Getenv("LM_API_TOKEN"), strings.Join(c.Warnings, "\n")
			if got != "fake-key" || !strings.Contains(warnings, tt.warning) || (tt.warning == "") != (warnings == "") || strings.Contains(warnings, "canary") {
				t.Errorf("got %q with the warnings %q", got, warnings)
			}
		})
	}
}
