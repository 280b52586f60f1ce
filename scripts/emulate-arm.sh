#!/usr/bin/env bash
# Runs cropline on emulated aarch64, with Debian Trixie's Python and kernel:
# inference on a Pi 4's processor, and the gpiod backend on a Pi 3's GPIO chip.
#
# usage: scripts/emulate-arm.sh WORK_FOLDER
# Needs .venv, and Debian's mmdebstrap, qemu-user-static, qemu-system-arm, cpio and xz-utils.
set -euo pipefail
work=$(realpath -m "${1:?name a work folder, with 2 GB free}")
cd "$(dirname "$0")/.."
root=$work/root
libraries=$work/libraries
mkdir -p "$work"

pip_for_arm() {
    .venv/bin/pip install --quiet --upgrade --no-compile --only-binary :all: --python-version 3.13 \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --target "$@"
}

if [ ! -e "$work/unpacked" ]; then
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    rm -rf "$root"
    mmdebstrap --quiet --variant=extract --architectures=arm64 \
        --include=python3,libstdc++6,busybox-static,linux-image-arm64 trixie "$root" "$mirror"
    ln -sfn usr/lib "$root/lib"
    touch "$work/unpacked"
fi
.venv/bin/pip wheel --quiet --no-deps --wheel-dir "$work" .
pip_for_arm "$libraries" "$work"/cropline-*.whl

echo "== Inference on a Cortex-A72"
# onnxruntime crashes if it reads an x86 host's description of its processor.
mkdir -p "$root/proc"
printf 'processor\t: %s\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n' \
    0 1 2 3 >"$root/proc/cpuinfo"
.venv/bin/python scripts/compare_inference.py record "$work/inference"
PYTHONPATH=$libraries qemu-aarch64-static -cpu cortex-a72 -L "$root" \
    "$root/usr/bin/python3" scripts/compare_inference.py check "$work/inference"

echo "== gpiod on a Raspberry Pi 3B"
image=$work/image
rm -rf "$image"
mkdir -p "$image"/{dev,proc,sys,tmp,usr/bin,usr/lib,work}
cp -a "$root"/usr/bin/{busybox,python3,python3.13} "$image/usr/bin"
cp -a "$root"/usr/lib/{aarch64-linux-gnu,ld-linux-aarch64.so.1,python3.13} "$image/usr/lib"
ln -s usr/lib "$image/lib"
pip_for_arm "$image/work" gpiod pytest
cp -a hardware/cropline_hardware tests/hardware/test_gpio_contract.py tests/gpio_benches.py \
    scripts/pins_after_kill.py "$image/work"
cat >"$image/init" <<'INIT'
#!/usr/bin/busybox sh
export PATH=/usr/bin
busybox mount -t devtmpfs dev /dev
busybox mount -t proc proc /proc
busybox mount -t sysfs sys /sys
busybox mount -t debugfs debug /sys/kernel/debug
cd /work
busybox uname -mr
python3 pins_after_kill.py &&
    CROPLINE_GPIO=unwired python3 -m pytest -q --color=no --assert=plain -p no:cacheprovider -k real &&
    echo "END: passed" || echo "END: failed"
busybox sleep 600
INIT
chmod +x "$image/init"
(cd "$image" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd"

for persist in y n; do
    # QEMU's Pi can't switch itself off, so it is stopped from outside.
    exec 3< <(exec timeout 600 qemu-system-aarch64 -machine raspi3b -display none -serial stdio \
        -kernel "$root"/boot/vmlinuz-* -initrd "$work/initrd" \
        -dtb "$root"/usr/lib/linux-image-*/broadcom/bcm2837-rpi-3-b.dtb \
        -append "console=ttyAMA0 loglevel=1 pinctrl_bcm2835.persist_gpio_outputs=$persist" \
        </dev/null 2>&1)
    qemu=$!
    sed -u '/^END: /q' <&3 | tee "$work/boot.log"
    kill "$qemu"
    grep -q "END: passed" "$work/boot.log"
done
