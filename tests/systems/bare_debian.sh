#!/usr/bin/env bash
# Checks dist/linux/nbdesk on a Debian that has no Python, as an unprivileged user. It needs root and debootstrap.
#   bare_debian.sh DIR                  set up DIR if necessary, and run the check
#   bare_debian.sh DIR PROGRAM [...]    run PROGRAM in the chroot
set -euo pipefail
script_path=$(realpath "$0")
debian_root=$(realpath -m "$1")
shift
cd "$(dirname "$script_path")/../.."

if [ $# = 0 ]; then
    if [ ! -e "$debian_root/nbdesk" ]; then
        [ -e "$debian_root/usr/bin/apt-get" ] || debootstrap --variant=minbase bookworm "$debian_root"
        # The libraries that every desktop has. The app must bundle all others.
        DEBIAN_FRONTEND=noninteractive chroot "$debian_root" apt-get install -y --no-install-recommends libegl1 libgl1 \
            libglib2.0-0 libdbus-1-3 libfontconfig1 libgssapi-krb5-2 libwayland-cursor0 xkb-data fonts-dejavu-core
        mkdir "$debian_root/nbdesk"
    fi
    if compgen -G "$debian_root/usr/bin/python*"; then echo "This Debian has Python." >&2 && exit 1; fi
    exec "${PYTHON:-.venv/bin/python}" -m tests.systems.check_app "$script_path" "$debian_root" dist/linux/nbdesk/nbdesk
fi

chmod -R a+rwX build/check
# The mounts are in a private namespace, which ends with this process.
exec unshare --mount sh -ec '
    root=$1
    shift
    for directory in proc dev; do mount --rbind "/$directory" "$root/$directory"; done
    for directory in dist/linux resources build/check; do mount --bind --mkdir "$directory" "$root/nbdesk/$directory"; done
    exec chroot --userspec nobody:nogroup "$root" env -i -C /nbdesk "$@"' - "$debian_root" \
    HOME=/nbdesk/build/check/home PATH=/usr/bin LANG=C.UTF-8 DISPLAY="${DISPLAY:-}" "$@"
