package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/joho/godotenv"

	"github.com/dolgo-agent/dolgo/internal/text"
)

// readDotenv takes only API keys from the current folder's .env, so that a cloned repository
// cannot choose where a key is sent.
func (c *Config) readDotenv() {
	if info, err := os.Stat(".env"); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return // a folder of that name is a Python environment
	}
	data, err := text.ReadFile(".env")
	if err != nil {
		c.Warnings = append(c.Warnings, err.Error())
		return
	}
	values, err := godotenv.UnmarshalBytes(data)
	if err != nil {
		// The parser's own message quotes the file, secrets and all.
		c.Warnings = append(c.Warnings, ".env is not used: it has a line that is not NAME=value, or an open quote")
		return
	}
	c.dotenv = values
}

// Getenv returns an environment variable or, if it is an API key, its value in .env.
func (c *Config) Getenv(name string) string {
	if strings.HasSuffix(name, "_API_KEY") {
		return strings.TrimSpace(cmp.Or(os.Getenv(name), c.dotenv[name]))
	}
	return os.Getenv(name)
}
