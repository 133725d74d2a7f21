#!/bin/sh
# Runs a module from the host's cached binary, or says in JSON why it did not. The action plugin
# sends this script on standard input, or as a module, which this word makes Ansible accept: WANT_JSON
# It is packaged as plugins/modules/__host/launch.sh, where Ansible's loader finds it.
#
#   $1                        the file of the module's arguments, or - for standard input
#   CONVERGE_LAUNCH_BINARIES  a word SYSTEM_CPU:SHA256 for each binary, in uname's spelling
#   CONVERGE_LAUNCH_MODULE    the module to run; if empty, only make sure of the binary
#   CONVERGE_LAUNCH_UPLOAD    if not empty, a file to put into the cache first: the binary, or NAME.xz

# A task's own PATH may lack the system's programs. The module gets it unchanged.
add_system_path() {
    PATH=$PATH:/usr/bin:/bin
}

# OpenSSL comes first because it is several times faster.
sha256() {
    sum=$(openssl dgst -sha256 -r <"$1" || sha256sum <"$1" || shasum -a 256 <"$1") && echo "${sum%% *}"
}

# POSIX has no -O, but dash, bash, BusyBox and zsh do.
# shellcheck disable=SC3067
is_own() {
    [ -O "$1" ]
}

# Checked before every run. Nobody else can swap the file afterwards, since the folder is private.
is_genuine() {
    [ -f "$1" ] && [ ! -L "$1" ] && is_own "$1" && [ -x "$1" ] && [ "$(sha256 "$1")" = "$hash" ]
}

# Under `become`, HOME can still be the login user's. Nothing is made in, or run from, another's folder.
enter_private_folder() {
    case ${XDG_CACHE_HOME-} in
    /*) cache=${XDG_CACHE_HOME%/} ;;
    *) cache=$HOME/.cache ;;
    esac
    [ -d "$cache" ] || { is_own "${cache%/*}" && mkdir -p "$cache"; } || return
    # eks_kubeconfig knows this name, and never stores a path inside.
    folder=$cache/converge-ansible
    is_own "$cache" && [ ! -L "$folder" ] || return
    [ -d "$folder" ] || mkdir -p "$folder" || return
    is_own "$folder" && chmod 700 "$folder" && cd "$folder" || return
}

is_packed() {
    [ "${upload%.xz}" != "$upload" ]
}

read_upload() {
    if is_packed; then xz -dc <"$upload"; else cat "$upload"; fi
}

# BusyBox's xz, for one, may lack the binary's filter. A full disk is no reason to send it again.
fails_to_unpack() {
    is_packed && [ "$(read_upload | sha256 /dev/stdin)" != "$hash" ]
}

# Fills a new file and only then names it, so that parallel tasks see the whole binary or none.
# Without an upload it only tries whether one could be kept, checked and run here.
install_binary() {
    new=$(mktemp ./new.XXXXXX) || return
    trap 'rm -f "$new"' EXIT
    # dash and BusyBox skip that trap when a signal ends them.
    trap 'exit 1' HUP INT TERM
    chmod 700 "$new" && [ -x "$new" ] && [ -n "$(sha256 "$new")" ] || return
    [ -n "$upload" ] || return 0
    read_upload >"$new" && is_genuine "$new" || return
    [ ! -d "$hash" ] || rm -rf "./$hash"
    # A good file that another task has just put there stays, since it may be running.
    ln "$new" "$hash" || is_genuine "./$hash" || mv -f "$new" "$hash" || return
    # Not every other version: a second controller may still use one.
    find . -type f -atime +30 -exec rm -f {} + || true
}

# Prints the binary's path. Or `missing` if an upload would help, and `unpackable` if a compressed one
# should too. Or else `unusable`.
find_binary() (
    add_system_path
    # With it, `cd` can go elsewhere, and prints where.
    unset CDPATH
    umask 077
    case $CONVERGE_LAUNCH_UPLOAD in
    '' | /*) upload=$CONVERGE_LAUNCH_UPLOAD ;;
    *) upload=$PWD/$CONVERGE_LAUNCH_UPLOAD ;;
    esac
    host=$(uname -sm) hash=
    for entry in $CONVERGE_LAUNCH_BINARIES; do
        [ "${entry%:*}" != "${host% *}_${host#* }" ] || hash=${entry#*:}
    done
    if [ -z "$hash" ] || ! enter_private_folder; then
        echo unusable
    elif is_genuine "./$hash"; then
        printf '%s\n' "$PWD/$hash"
    elif ! install_binary; then
        if fails_to_unpack; then echo missing; else echo unusable; fi
    elif [ -n "$upload" ]; then
        printf '%s\n' "$PWD/$hash"
    elif command -v xz >/dev/null; then
        echo unpackable
    else
        echo missing
    fi
)

converge_found=$(find_binary </dev/null 2>/dev/null)
case $converge_found in
missing | unpackable | unusable)
    add_system_path
    # A job in the background has nobody to upload for it, so this must read as a failure too.
    printf '{"converge_cache": "%s", "platform": "%s", "failed": true, "msg": "%s"}\n' "$converge_found" \
        "$(uname -sm) $(getconf GNU_LIBC_VERSION 2>/dev/null)" "The host has no cached binary to run."
    ;;
*)
    [ -z "$CONVERGE_LAUNCH_MODULE" ] || exec "$converge_found" "$CONVERGE_LAUNCH_MODULE" "$1"
    echo '{"converge_cache": "ready"}'
    ;;
esac
