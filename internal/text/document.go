package text

import (
	"fmt"
	"os"
	"strings"
)

// ReadDocument is [ReadFile] for a file that was found, not named: it refuses a pipe or device,
// which could block, and gives every line an LF end.
func ReadDocument(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	data, err := ReadFile(path)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}
