package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// passed are the variables that a sandboxed command inherits: they find and tune tools, and hold
// no secrets.
const passed = `PATH USER LOGNAME SHELL TZ LANG LANGUAGE LC_ALL LC_CTYPE LC_COLLATE LC_MESSAGES LC_NUMERIC LC_TIME CI
	XDG_CONFIG_HOME XDG_DATA_HOME LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS
	SDKROOT DEVELOPER_DIR GOROOT GOPATH GOMODCACHE GOFLAGS GOTOOLCHAIN GOENV GOWORK GOEXPERIMENT GOPRIVATE GONOSUMDB GOSUMDB CGO_ENABLED
	NODE_PATH NODE_ENV NODE_OPTIONS NVM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME PLAYWRIGHT_BROWSERS_PATH
	VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION PYTHONPATH CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS
	JAVA_HOME ANDROID_HOME GEM_HOME GEM_PATH RBENV_ROOT DOTNET_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
	GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM`

// ownCaches are sent to the sandbox's cache folder, which no tool outside it reads.
var ownCaches = []string{
	"XDG_CACHE_HOME", "GOCACHE", "GOLANGCI_LINT_CACHE", "STATICCHECK_CACHE", "npm_config_cache",
	"PIP_CACHE_DIR", "UV_CACHE_DIR", "CCACHE_DIR", "CLANG_MODULE_CACHE_PATH", "xcrun_db",
}

// downloads stay where the user's tools put them, read-only, although the cache folder is moved.
var downloads = [][2]string{
	{"COREPACK_HOME", "node/corepack"}, {"PLAYWRIGHT_BROWSERS_PATH", "ms-playwright"}, {"HF_HOME", "huggingface"},
	{"CYPRESS_CACHE_FOLDER", "Cypress"}, {"POETRY_VIRTUALENVS_PATH", "pypoetry/virtualenvs"}, {"DENO_DIR", "deno"},
}

const systemPath = "/usr/local/go/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// environ is the environment of a sandboxed command.
func (at *place) environ() []string {
	temp := at.temp
	if runtime.GOOS == "linux" {
		temp = "/tmp"
	}
	env := []string{"TMPDIR=" + temp, "npm_config_update_notifier=false"}
	for _, name := range ownCaches {
		env = append(env, name+"="+filepath.Join(at.cache, strings.ToLower(name)))
	}
	if at.isolated {
		return append(env, "PATH="+systemPath, "HOME="+at.cache, "LANG=C.UTF-8")
	}
	env = append(env, "HOME="+at.home, "PATH="+systemPath)
	userCache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(at.home, ".cache"))
	for _, download := range downloads {
		if path := filepath.Join(userCache, download[1]); exists(path) {
			env = append(env, download[0]+"="+path)
		}
	}
	for name := range strings.FieldsSeq(passed) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// goCacheEnv lets Go builds start from the user's build cache.
func (s *Sandbox) goCacheEnv(at *place) []string {
	if len(s.GoCache) == 0 || at.isolated {
		return nil
	}
	userCache, _ := os.UserCacheDir()
	program, users := Real(s.GoCache[0]), Real(cmp.Or(os.Getenv("GOCACHE"), filepath.Join(userCache, "go-build")))
	words := slices.Concat([]string{program}, s.GoCache[1:], []string{filepath.Join(at.cache, "gocache"), users})
	// Every build would fail without the program, and the go command knows no escapes.
	if !isDir(users) || Within(at.root, program) || s.policy.Hides(program) || strings.Contains(strings.Join(words, ""), "'") {
		return nil
	}
	return []string{"GOCACHEPROG='" + strings.Join(words, "' '") + "'", "DOLGO_GO_CACHE=" + program + ":" + users} // for toolFolders
}

// toolFolders lists the places that an environment points to.
func toolFolders(env []string) (paths []string) {
	for _, entry := range env {
		_, value, _ := strings.Cut(entry, "=")
		for _, path := range filepath.SplitList(value) {
			if filepath.IsAbs(path) && !slices.Contains(paths, path) {
				paths = append(paths, filepath.Clean(path))
			}
		}
	}
	return paths
}
