#!/bin/sh
# Prints the folder that holds redis-server, after installing it if there is none.
# Use: PATH="$(scripts/ensure-redis.sh):$PATH"
set -eu

exec 3>&1 1>&2  # Only the folder goes to standard output.
tools="$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)/.tools"

has() { command -v "$1" >/dev/null 2>&1; }

finish_if_found() {
    if server=$(PATH="$PATH:$tools/redis/bin" command -v redis-server); then
        dirname -- "$server" >&3
        exit 0
    fi
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else has sudo && sudo -n "$@"; fi
}

install_with() {
    case $1 in
        apt-get)
            # One unreachable source fails the update, though the others may have Redis.
            as_root apt-get update -qq
            as_root env DEBIAN_FRONTEND=noninteractive \
                apt-get install -y -qq --no-install-recommends redis-server ;;
        dnf) as_root dnf install -y redis || as_root dnf install -y valkey-compat-redis ;;
        apk) as_root apk add --no-cache redis ;;
        brew) brew install redis ;;
        *) "$1" create --yes --prefix "$tools/redis" --override-channels -c conda-forge redis-server ;;
    esac
}

finish_if_found
for installer in apt-get dnf apk brew micromamba mamba conda; do
    if has "$installer"; then
        echo "Installing Redis with $installer."
        install_with "$installer" </dev/null 3>&- || echo "$installer could not install Redis."
        finish_if_found
    fi
done
echo "Error: Redis could not be installed. Install it yourself, and put redis-server on PATH."
exit 1
