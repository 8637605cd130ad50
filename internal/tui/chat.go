// Package tui is the chat in the terminal.
package tui

import (
	"context"
	"errors"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/internal/app"
)

// Options adjust the chat.
type Options struct {
	Step bool // pause before each request
}

// Chat runs the chat until the user leaves. A nil session is created with the first prompt.
func Chat(ctx context.Context, a *app.App, s *dolgo.Session, o Options) error {
	return errors.New("the chat is not built yet; use dolgo run")
}
