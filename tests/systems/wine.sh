#!/usr/bin/env bash
# Runs this checkout on Windows' Python under Wine. It needs root, debootstrap, micromamba, Xvfb and xdotool.
#   wine.sh DIR test [pytest options]   run the tests
#   wine.sh DIR bundle                  build dist/windows/nbdesk, and check it
#   wine.sh DIR check                   only check it
#   wine.sh DIR python|wine [arguments] run Python, or any Windows program
# The first use sets up DIR, which takes 4 GB.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
work_directory=$(realpath -m "$1")
action=$2
shift 2
debian_root=$work_directory/debian
python_root=$work_directory/python

# The mounts are in a private namespace, which ends with each call. Wine needs pipes for its output.
# Its mount manager is off, since it doubles the time of every stat.
run_in_chroot() {
    unshare --mount sh -ec '
        for directory in proc dev; do mount --rbind "/$directory" "$1/$directory"; done
        mount --bind "$2" "$1/python"
        mount --bind "$3" "$1/nbdesk"
        root=$1
        shift 3
        exec chroot "$root" env -i -C /nbdesk "$@"' - "$debian_root" "$python_root" "$checkout" \
        HOME=/root PATH=/usr/bin LANG=C.UTF-8 XDG_RUNTIME_DIR=/tmp DISPLAY="${DISPLAY:-}" WINEDEBUG=-all \
        WINEDLLOVERRIDES='ucrtbase=n,b;mountmgr.sys,mscoree,mshtml,winemenubuilder.exe=' "$@" 2> >(cat >&2) | cat
}

run_windows_python() {
    run_in_chroot WINEPATH='Z:\python;Z:\python\Library\bin' PYTHONPYCACHEPREFIX='C:\pycache' \
        wine /python/python.exe "$@"
}

create_environment() {
    rm -rf "$debian_root" "$python_root" "$work_directory"/{icu,tools,installed}
    mkdir -p "$debian_root"/{python,nbdesk}
    # Debian 12's Wine is too old for Qt.
    debootstrap --variant=minbase trixie "$debian_root"
    DEBIAN_FRONTEND=noninteractive chroot "$debian_root" apt-get install -y --no-install-recommends wine wine64 \
        fonts-wine fonts-liberation libfreetype6 libfontconfig1 libxext6 libxrender1 libxrandr2 libxi6 \
        libxcursor1 libxfixes3 libxcomposite1 binutils-mingw-w64-x86-64
    micromamba create -qy -p "$python_root" --platform win-64 -c conda-forge python=3.15
    micromamba create -qy -p "$work_directory/icu" --platform win-64 -c conda-forge icu=78
    micromamba create -qy -p "$work_directory/tools" -c conda-forge uv
    # Wine lacks the WMI calls that this module makes, and Python has a fallback.
    rm "$python_root/DLLs/_wmi.pyd"
    run_in_chroot wineboot --init
    run_in_chroot wineserver --wait

    # NumPy needs Windows' complete C runtime, and Qt needs its ICU. Wine has neither.
    # Windows' ICU exports unversioned function names, so a forwarder DLL replaces it.
    system32=/root/.wine/drive_c/windows/system32
    cp "$python_root/ucrtbase.dll" "$work_directory"/icu/Library/bin/icu{uc,dt}78.dll "$debian_root$system32"
    run_in_chroot x86_64-w64-mingw32-objdump -p "$system32/icuuc78.dll" |
        sed -nE '1i EXPORTS
            s/.* (\w+)_78$/\1 = icuuc78.\1_78/p' >"$debian_root/tmp/icuuc.def"
    run_in_chroot x86_64-w64-mingw32-ld --shared --entry 0 -o "$system32/icuuc.dll" /tmp/icuuc.def
    # Given a colour profile, Qt calls a function that Wine lacks.
    rm "$debian_root$system32"/spool/drivers/color/*
    # Without a display, Qt reads only this font directory.
    cp "$debian_root"/usr/share/fonts/truetype/liberation/Liberation{Sans,Mono}-* "$debian_root$system32/../Fonts"
    # All programs of one prefix share the display of the first, and the tests have none.
    cp -a "$debian_root/root/.wine" "$debian_root/root/app"
    touch "$work_directory/ready"
}

[ -e "$work_directory/ready" ] || create_environment >&2
if ! cmp -s "$checkout/pyproject.toml" "$work_directory/installed"; then
    # Unlike pip, uv picks another system's dependencies.
    "$work_directory/tools/bin/uv" pip install -q --target "$python_root/Lib/site-packages" --python-platform windows \
        --python-version 3.15 --only-binary :all: --link-mode copy --all-extras -r "$checkout/pyproject.toml" pip
    run_windows_python -m pip install -q --no-warn-script-location --no-deps --no-build-isolation -e .
    cp "$checkout/pyproject.toml" "$work_directory/installed"
fi

case $action in
test) run_windows_python -m pytest "$@" ;;
python) run_windows_python "$@" ;;
wine) run_in_chroot WINEPREFIX=/root/app wine "$@" ;;
bundle)
    run_windows_python -m bundle
    "$checkout/tests/systems/wine.sh" "$work_directory" check
    ;;
check)
    cd "$checkout"
    "${PYTHON:-.venv/bin/python}" -m tests.systems.check_app tests/systems/wine.sh "$work_directory" wine dist/windows/nbdesk/nbdesk.com
    ;;
esac
