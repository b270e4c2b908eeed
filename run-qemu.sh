#!/usr/bin/env bash
# Installs whatever is missing, and then runs Burrow.
#
#   ./run-qemu.sh               boots the tour, like `cargo run`
#   ./run-qemu.sh test [ARGS]   runs all tests, like `cargo test`
#   ./run-qemu.sh ARGS          is `burrow ARGS`, like `cargo run -- ARGS`
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pinned_in() { sed -n 's/^channel = "\(.*\)".*/\1/p' "$1/rust-toolchain.toml"; }
host_rust=$(pinned_in "$root")
guest_rust=$(pinned_in "$root/kernel")
least_go=go1.25

say() { echo "run-qemu.sh: $*" >&2; }
fail() { say "$@"; exit 125; }
have() { command -v "$1" >/dev/null; }
announce() { say "$*"; "$@" >&2; }

# The names of the packages that provide $2, for the package manager $1.
packages_for() {
    case $1:$2 in
        apt-get:qemu | dnf:qemu | pacman:qemu) echo qemu-system-x86 ;;
        brew:ovmf) ;; # It comes with QEMU.
        brew:redis-benchmark) echo redis ;;
        dnf:ovmf | pacman:ovmf) echo edk2-ovmf ;;
        apt-get:cc) echo gcc libc6-dev ;;
        brew:cc) fail "run: xcode-select --install" ;;
        *:cc) echo gcc ;;
        apt-get:redis-benchmark) echo redis-tools ;;
        dnf:redis-benchmark) echo valkey-compat-redis ;;
        pacman:redis-benchmark) echo valkey ;;
        apt-get:firefox) echo firefox-esr ;;
        apt-get:chromium) echo chromium fonts-dejavu-core ;;
        *) echo "$2" ;;
    esac
}

install_packages() {
    local manager install need sudo=(env)
    for manager in apt-get dnf pacman brew none; do
        have $manager && break
    done
    case $manager in
        apt-get) install=(apt-get install -y --no-install-recommends) ;;
        dnf) install=(dnf install -y) ;;
        pacman) install=(pacman -S --needed --noconfirm) ;;
        brew) install=(brew install) ;;
        none) fail "install these with your system's package manager, then run this again: $*" ;;
    esac
    for need; do
        # shellcheck disable=SC2207 # Package names hold no spaces.
        install+=($(packages_for $manager "$need"))
    done
    # Homebrew refuses to run as root.
    if [ $manager != brew ] && [ "$(id -u)" != 0 ]; then
        sudo=(sudo)
        # Without a terminal, sudo cannot ask for a password.
        { have sudo && { [ -t 0 ] || sudo -n true 2>/dev/null; }; } ||
            fail "run this as root, then try again: ${install[*]}"
    fi
    if [ $manager = apt-get ]; then
        announce "${sudo[@]}" apt-get update -qq || true
    fi
    announce "${sudo[@]}" "${install[@]}" || fail "this has failed, and must work first: ${install[*]}"
}

have_ovmf() {
    [ -n "${BURROW_OVMF:-}" ] || [ -d /usr/share/OVMF ] || [ -d /usr/share/edk2 ] ||
        compgen -G '/usr/share/qemu/*-x86_64-code.*' >/dev/null ||
        { have brew && [ -e "$(brew --prefix)/share/qemu/edk2-x86_64-code.fd" ]; }
}

install_system_tools() {
    local missing=() tool
    have qemu-system-x86_64 || missing+=(qemu)
    have_ovmf || missing+=(ovmf)
    for tool in cc "$@"; do
        have "$tool" || missing+=("$tool")
    done
    [ ${#missing[@]} = 0 ] || install_packages "${missing[@]}"
}

# With an argument, also the LLVM tools, which only the bootloader for BIOS needs.
install_rust_components() {
    have rustc || fail "Rust is missing: install it from https://rustup.rs, then run this again"
    local by_rustup="rustup toolchain install $guest_rust -c rust-src -c llvm-tools"
    local sysroot tools
    sysroot=$(RUSTUP_TOOLCHAIN=$guest_rust rustc --print sysroot) || fail "run: $by_rustup"
    tools=$sysroot/lib/rustlib/$("$sysroot/bin/rustc" --print host-tuple)/bin
    local sources=$sysroot/lib/rustlib/src/rust/library/core
    if [ -d "$sources" ] && { [ $# = 0 ] || [ -e "$tools/llvm-objdump" -a -e "$tools/llvm-objcopy" ]; }; then
        return
    fi
    if have rustup && [ "${RUSTUP_AUTO_INSTALL:-}" != 0 ]; then
        # shellcheck disable=SC2086 # These are the words of a command.
        announce $by_rustup
        return
    fi

    # Where rustup may not download, the same files come from package registries.
    { [ -w "$tools" ] && { [ -d "$sources" ] || have micromamba; }; } || fail "run: $by_rustup"
    if [ ! -d "$sources" ]; then
        local scratch
        scratch=$(mktemp -d)
        announce micromamba create -qy -p "$scratch/rust" -c conda-forge --no-deps "rust-src=$guest_rust"
        announce cp -R "$scratch/rust/lib/rustlib/src" "$sysroot/lib/rustlib/"
        rm -rf "$scratch"
    fi
    [ $# = 0 ] && return
    if [ ! -e "$tools/llvm-objdump" ]; then
        have llvm-objdump || install_packages llvm
        announce ln -sf "$(command -v llvm-objdump)" "$tools/llvm-objdump"
    fi
    [ -e "$tools/llvm-objcopy" ] || announce ln -sf rust-objcopy "$tools/llvm-objcopy"
}

have_go() {
    have go && printf '%s\n' $least_go "$(go env GOVERSION)" | sort -VC
}

# Distributions' own Go is often too old. The links go beside cargo, which is on the PATH.
install_go() {
    have_go && return
    local advice="install $least_go or later from https://go.dev/dl, ahead of any other Go on the PATH"
    local prefix=${XDG_DATA_HOME:-$HOME/.local/share}/burrow/go bin
    bin=$(dirname "$(command -v cargo)")
    { have micromamba && [ -w "$bin" ] && [ ! -e "$bin/go" ]; } || fail "$advice"
    announce micromamba create -qy -p "$prefix" -c conda-forge "go-nocgo>=${least_go#go}"
    announce ln -sf "$prefix/bin/go" "$prefix/bin/gofmt" "$bin/"
    hash -r
    have_go || fail "$advice"
}

case ${1:-} in
    test) install_system_tools chromium firefox curl gdb redis-benchmark wrk ;;
    bench) install_system_tools wrk ;;
    *) install_system_tools ;;
esac
case " $* " in
    " test "* | " build "* | *" --bios "*) install_rust_components llvm-tools ;;
    *) install_rust_components ;;
esac
case ${1:-} in
    test | bench) install_go ;;
esac

if [ "${1:-}" = test ]; then
    cd "$root"
    exec cargo "$@"
fi
# The current folder stays as it is, since the arguments may hold relative paths.
RUSTUP_TOOLCHAIN=${RUSTUP_TOOLCHAIN:-$host_rust} exec cargo run --manifest-path "$root/Cargo.toml" -- "$@"
