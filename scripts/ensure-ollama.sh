#!/bin/sh
# Print the folder that holds `ollama`, after installing it from conda-forge if there is none.
set -eu

prefix="$(cd "$(dirname "$0")/.." && pwd)/.tools/ollama"

if found="$(command -v ollama)"; then
    dirname "$found"
    exit
fi

if [ ! -x "$prefix/bin/ollama" ]; then
    if ! conda="$(command -v micromamba || command -v mamba || command -v conda)"; then
        echo "Error: ollama is not on PATH. Install it, or micromamba so that this can." >&2
        exit 1
    fi
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        'ollama=*=cpu*' >&2
fi
echo "$prefix/bin"
