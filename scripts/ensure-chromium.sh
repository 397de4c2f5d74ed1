#!/bin/sh
# Prints the path of a Chromium, after installing one if there is none.
# It prints nothing if that is Playwright's own build, which Playwright finds by itself.
# Use: CHROMIUM="$(scripts/ensure-chromium.sh)"
set -eu

exec 3>&1 1>&2  # Only the path goes to standard output.

finish_if_found() {
    for name in ${CHROMIUM:+"$CHROMIUM"} chromium chromium-browser google-chrome; do
        # Ubuntu's is a stub that fails wherever snaps do not run.
        if "$name" --version >/dev/null 2>&1; then
            command -v "$name" >&3
            exit 0
        fi
    done
}

finish_if_found
if command -v apt-get >/dev/null; then
    echo "Installing Chromium with apt-get."
    [ "$(id -u)" = 0 ] && as_root=env || as_root="sudo -n env"
    $as_root apt-get update -qq </dev/null 3>&- || true
    $as_root DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        chromium fonts-liberation </dev/null 3>&- || echo "apt-get could not install Chromium."
    finish_if_found
fi
"$(dirname -- "$0")/../.venv/bin/playwright" install --only-shell chromium 3>&- && exit 0
echo "Error: Chromium could not be installed. Install it yourself, and set CHROMIUM to its path."
exit 1
