package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// madeFolders hold what a build, a test or a package manager makes again.
	madeFolders = strings.Fields(`node_modules site-packages __pycache__ .venv venv .tox .nox .mypy_cache .pytest_cache .ruff_cache
		build _build .build dist target bin obj vendor coverage htmlcov .cache .next .nuxt .svelte-kit .angular .turbo .parcel-cache
		.gradle .dart_tool .terraform .zig-cache zig-out Pods DerivedData cmake-build-debug cmake-build-release`)
	madeEndings = strings.Fields(".o .a .so .dylib .dll .exe .wasm .class .pyc .tsbuildinfo")
	// programMagic begins an ELF, a Mach-O and a universal program.
	programMagic = []string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}
)

// Rebuildable reports whether an absolute path in the workspace is, by its name or by being a
// compiled program, something that everyday work replaces. It needs no undo.
func (p *Policy) Rebuildable(abs string) bool {
	root := p.Workspace()
	if !Within(root, abs) {
		return false
	}
	for name := range strings.SplitSeq(below(root, abs), string(filepath.Separator)) {
		if slices.Contains(madeFolders, name) {
			return true
		}
	}
	if info, err := os.Lstat(abs); err != nil || !info.Mode().IsRegular() {
		return false
	}
	if slices.Contains(madeEndings, filepath.Ext(abs)) {
		return true
	}
	file, err := os.Open(abs)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [4]byte
	_, err = io.ReadFull(file, magic[:])
	return err == nil && slices.Contains(programMagic, string(magic[:]))
}
