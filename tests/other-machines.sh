#!/usr/bin/env bash
# Tests Burrow on machines that the usual tests do not reach. It needs Debian 12 and installs nothing:
# what it downloads is unpacked in target/machines.
#
#   tests/other-machines.sh qemu10         the kernel's tests, the torture and the labs, in QEMU 10
#   tests/other-machines.sh kvm [BOOTS]    those that do not depend on time, under KVM
#
# KVM runs in a Linux that is itself in the emulator, so the host needs none, and times mean nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
work=$root/target/machines
burrow=$root/target/debug/burrow

# Unpacks packages into the folder $1. The further arguments are for `apt-get download`.
unpack() {
    local folder=$1 archive
    shift
    [ -d "$folder" ] && return
    rm -rf "$folder.new" && mkdir -p "$folder.new"
    (cd "$folder.new" && apt-get download "$@")
    for archive in "$folder.new"/*.deb; do dpkg-deb -x "$archive" "$folder.new" && rm "$archive"; done
    mv "$folder.new" "$folder"
}

get_qemu10() {
    local apt=$work/apt qemu=$work/qemu10 mirror
    local options=(-o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt/cache")
    if [ ! -d "$qemu" ]; then
        mkdir -p "$apt/lists/partial" "$apt/cache"
        # shellcheck disable=SC2016 # apt fills it in.
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sed -n 1p)
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm-backports main" >"$apt/sources.list"
        apt-get "${options[@]}" update -qq
        unpack "$qemu" "${options[@]}" qemu-system-{x86,common,data} seabios
    fi
    mkdir -p "$qemu/bin"
    printf '#!/usr/bin/env bash\nQEMU_MODULE_DIR=%q exec %q -L %q -L %q "$@"\n' \
        "$qemu"/usr/{lib/x86_64-linux-gnu/qemu,bin/qemu-system-x86_64,share/qemu,share/seabios} >"$qemu/bin/qemu-system-x86_64"
    chmod +x "$qemu/bin/qemu-system-x86_64"
}

qemu10() {
    get_qemu10
    export PATH=$work/qemu10/bin:$PATH
    qemu-system-x86_64 --version | grep 'version 10\.'
    cargo test --no-fail-fast --test kernel --test torture --test disk --test stdin
    cargo test --test command -- deploying
    cargo test --test labs
}

# Adds a kernel module to the initial file system, after those that it needs.
add_module() {
    local file needed
    file=$(find "$work/linux" -name "${1//[-_]/[-_]}.ko")
    { [ -n "$file" ] && [ ! -e "$work/initramfs/$1.ko" ]; } || return 0
    for needed in $(tr '\0' '\n' <"$file" | sed -n 's/^depends=//p' | tr ,- ' _'); do add_module "$needed"; done
    cp "$file" "$work/initramfs/$1.ko"
    echo "insmod $1.ko" >>"$work/initramfs/init"
}

kvm() {
    local program module
    # Nothing is built inside, where it would take hours.
    cargo build --bin burrow
    for program in tests/guest/{kernel_cases,torture}.rs hello; do "$burrow" build $program -o /dev/null; done
    "$burrow" test tests/guest/kernel.rs --release --list >/dev/null
    "$burrow" build hello --uefi -o /dev/null
    "$burrow" build hello --elf -o "$work/hello.elf"

    unpack "$work/linux" busybox-static "$(apt-cache depends linux-image-amd64 | sed -n 's/ *Depends: //p')"
    rm -rf "$work/initramfs" && mkdir -p "$work/initramfs"/{host,changes,root}
    cp "$work/linux/bin/busybox" "$work/initramfs"
    printf '#!/busybox sh\n/busybox --install -s /\nexport PATH=/\n' >"$work/initramfs/init"
    for module in kvm_amd virtio_pci 9pnet_virtio 9p overlay; do add_module $module; done
    # It sees this machine's files, and its changes to them stay in its memory.
    printf 'export HOME=%q PATH=%q BURROW_CACHE=%q; exec %q inside-kvm %q\n' "$HOME" "$PATH" \
        "${BURROW_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/burrow}" "$root/tests/other-machines.sh" "$1" >"$work/initramfs/start"
    cat >>"$work/initramfs/init" <<'EOF'
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
mount -t tmpfs changes /changes && mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work root /root
mount -t proc proc /root/proc && mount -t devtmpfs dev /root/dev && mount -t tmpfs shm /root/run
TMPDIR=/run chroot /root /bin/bash -c "$(cat /start)" && echo "all passed under KVM"
poweroff -f
EOF
    chmod +x "$work/initramfs/init"
    (cd "$work/initramfs" && find . | ./busybox cpio -o -H newc) >"$work/initramfs.cpio"
    # In QEMU 7.2, a nested guest that is preempted stops for good, and takes not even an NMI.
    get_qemu10
    "$work/qemu10/bin/qemu-system-x86_64" -nodefaults -display none -serial stdio -no-reboot \
        -accel tcg -cpu max -smp 2 -m 3G \
        -kernel "$work"/linux/boot/vmlinuz-* -initrd "$work/initramfs.cpio" -append 'console=ttyS0 quiet panic=-1' \
        -virtfs local,path=/,mount_tag=host,readonly=on,security_model=none,multidevs=remap </dev/null |
        tee "$work/kvm.log"
    grep -q 'all passed under KVM' "$work/kvm.log"
}

inside_kvm() {
    local boot cores
    run() { "$burrow" run --accel kvm --memory 256M --timeout 120 "$@"; }
    # With more cores than its host, QEMU would warn.
    run hello --cpus 4 2>&1 >/dev/null | diff /dev/null -
    set -x
    run tests/guest/kernel_cases.rs --cpus 1 -- reports::lagging_counter
    "$burrow" test tests/guest/kernel.rs --release --accel kvm --memory 256M --cpus 2 --test-threads 1 \
        kernel::{progress,calls,registers,stacks,heap}
    truncate -s 1M /run/disk
    for cores in 1 2 4; do run tests/guest/torture.rs --cpus $cores --disk /run/disk -- $cores 20; done
    run hello --cpus 2 --bios --memory 22M
    run hello --cpus 2 --uefi
    qemu-system-x86_64 -M microvm -accel kvm -cpu max -smp 2 -nodefaults -display none -serial stdio \
        -kernel "$work/hello.elf" | grep '2 cores'
    for boot in $(seq "$1"); do run hello --cpus 2 >/dev/null || { echo "boot $boot failed" && exit 1; }; done
}

mkdir -p "$work"
case ${1:-} in
    qemu10) qemu10 ;;
    kvm) kvm "${2:-30}" ;;
    inside-kvm) inside_kvm "$2" ;;
    *) sed -n '2,8s/^# \?//p' tests/other-machines.sh >&2 && exit 2 ;;
esac
