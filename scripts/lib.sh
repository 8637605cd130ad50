#!/usr/bin/env bash
# Functions that the scripts beside this file source.

say() { echo "${0##*/}: $*" >&2; }
die() { say "$*"; exit 1; }

# conda_install FOLDER PACKAGE... installs from conda-forge, once.
conda_install() {
	local folder=$1 installer
	shift
	[[ -e $folder/.complete ]] && return
	installer=$(command -v micromamba || command -v mamba || command -v conda) ||
		die "cannot install $*: none of micromamba, mamba and conda is on PATH. Install one of them, or put the program on PATH yourself (Homebrew has llama.cpp, temporal and postgresql)."
	say "installing $* from conda-forge"
	# An environment cannot be renamed into place, so a marker tells a finished one from an interrupted one.
	rm -rf "$folder"
	"$installer" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2 ||
		die "could not install $*"
	touch "$folder/.complete"
}

# has_key reports whether the environment or .env has a key for one of the default providers.
has_key() {
	local assignment="(ANTHROPIC|OPENAI)_API_KEY[[:space:]]*[=:][[:space:]]*[\"']?[[:alnum:]]"
	[[ ${ANTHROPIC_API_KEY:-}${OPENAI_API_KEY:-} ]] ||
		LC_ALL=C grep -Eqs "^("$'\xef\xbb\xbf'")?[[:space:]]*(export[[:space:]]+)?$assignment" .env
}
