// Package page holds the web page that package server serves.
package page

import "embed"

// Files are served as they are, without a token. Every URL in them is relative.
//
//go:embed index.html icon.svg css js/*.js
var Files embed.FS
