#!/bin/sh
# Installs the system packages that a job needs and that are missing. Usage: install-packages.sh build|test|lint
set -eu

case "$1" in
  build)
    packages="ccache cmake dpkg-dev file g++ ninja-build pkg-config python3-dev python3-venv
              libarchive-dev libcli11-dev libfmt-dev libzip-dev libzstd-dev nlohmann-json3-dev zlib1g-dev
              liblld-19-dev lld-19 llvm-19-dev libprotobuf-dev protobuf-compiler libcurl4-openssl-dev
              flatbuffers-compiler libflatbuffers-dev libdnnl-dev
              libgmock-dev libgtest-dev librapidcheck-dev"
    ;;
  test) packages="clang-19 libclang-rt-19-dev gcc-arm-none-eabi libnewlib-arm-none-eabi gcc-riscv64-unknown-elf
                  g++-aarch64-linux-gnu qemu-system-arm qemu-system-misc qemu-user
                  openssh-client openssh-server" ;;
  lint) packages="clang-format-19 clang-tidy-19" ;;
  *)
    echo "usage: $0 build|test|lint" >&2
    exit 2
    ;;
esac

if ! command -v apt-get >/dev/null; then
  echo "ingot needs this system's equivalents of these Debian packages:" $packages >&2
  exit 0
fi

missing=
for package in $packages; do
  dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
    missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing$missing" >&2
as_root=
[ "$(id -u)" -eq 0 ] || as_root=sudo
# The tests start an sshd of their own. This file is how Debian keeps the system's from starting.
case "$missing" in *openssh-server*)
  $as_root install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run
  echo "No SSH service will start until you remove /etc/ssh/sshd_not_to_be_run" >&2
  ;;
esac
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
