#!/usr/bin/env bash
# Installs the project as a user would, into a clean environment outside the checkout, and asks the
# demo a question there.  Usage: check-install.sh wheel|git
set -euo pipefail

checkout="$(cd "$(dirname "$0")/.." && pwd)"
python="$checkout/.venv/bin/python"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

if [ "${1:-wheel}" = git ]; then
    source="git+file://$checkout"
else
    "$python" -m pip wheel --quiet --no-deps --wheel-dir . "$checkout"
    source="$(echo ./*.whl)"
fi
"$python" -m venv --without-pip environment
"$python" -m pip --python environment/bin/python install --quiet --no-compile \
    --constraint "$checkout/constraints.txt" "$source"

mkdir empty
cd empty
run() { env -u CLI_CHAT_HOME -u CLI_CHAT_MODEL -u REDIS_URL "../environment/bin/$1" "${@:2}"; }
run cli-chat "How much is the Team plan?" --site demo --expect '$49' --expect-source pricing \
    --add-to-dataset tests.jsonl
run cli-eval --type e2e --dataset tests.jsonl --html report.html > /dev/null
run cli-session replay
run cli-site init starter
