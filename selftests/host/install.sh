#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Installation, into a directory of its own. Nothing is loaded.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/vm/lib.sh
. "$(dirname "$0")/../rig/vm/lib.sh"
# shellcheck source=selftests/rig/common/tap.sh
. "$TOP/selftests/rig/common/tap.sh"

release=$(<"$CACHE/$TOOLS_KERNEL/release")
headers=$(realpath "$CACHE/$TOOLS_KERNEL/build")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS MAKELEVEL MFLAGS

# install_into ROOT: the brief form installs what the rig has compiled already.
install_into()
{
	if is_brief; then
		build_modules "$TOOLS_KERNEL" DESTDIR="$1" PREFIX=/usr install-modules
		build_userspace DESTDIR="$1" PREFIX=/usr install-user install-udev
		return
	fi
	mkdir "$scratch/tree"
	tar -C "$TOP" --exclude=./build --exclude=.git -c . | tar -C "$scratch/tree" -x
	make -s -C "$scratch/tree" -j"$(nproc)" KDIR="$headers" DESTDIR="$1" PREFIX=/usr install
}

make_install_serves_modprobe_and_pkg_config()
{
	local root=$scratch/root flags

	install_into "$root"
	depmod -b "$root" "$release" 2>/dev/null
	expect_output 0 'ib_annex\.ko' modprobe -d "$root" -S "$release" --show-depends ib_annex
	expect_output 0 '^$' find "$root" -name 'ibx_*.ko*'
	expect_output 0 '^ibx [0-9]' "$root/usr/bin/ibx" --version

	flags=$(PKG_CONFIG_PATH=$root/usr/lib/pkgconfig pkg-config --cflags --libs \
		--define-variable=libdir="$root/usr/lib" \
		--define-variable=includedir="$root/usr/include" libibannex librdmacm)
	# shellcheck disable=SC2086
	cc -o "$scratch/example" "$TOP/tools/examples/bar_copy.c" $flags
	expect_output 2 usage env LD_LIBRARY_PATH="$root/usr/lib" "$scratch/example"
	for header in "$root"/usr/include/*/*.h; do
		cc -fsyntax-only -Wall -Wextra -Werror -I"$root/usr/include" -x c "$header"
		c++ -fsyntax-only -Wall -Wextra -Werror -I"$root/usr/include" -x c++ "$header"
	done
}

missing_headers_are_named()
{
	expect_output 2 'No kernel headers in /nowhere' make -s -C "$TOP" modules KDIR=/nowhere
}

dkms_builds_for_the_kernel_it_names()
{
	local modules=$scratch/dkms/lib/modules

	((EUID == 0)) || skip "DKMS needs root"
	mkdir -p "$scratch"/dkms/{state,src} "$modules/$release"
	export DKMS_SOURCE_TREE=$scratch/dkms/src
	export DKMS_FLAGS="--dkmstree $scratch/dkms/state --installtree $modules -k $release --no-depmod"
	DKMS_FLAGS+=" --kernelsourcedir $headers"

	make -s -C "$TOP" dkms-install
	expect_output 0 "^${release//+/[+]} " modinfo -F vermagic "$modules/$release"/updates/dkms/ib_annex.ko*
	make -s -C "$TOP" dkms-uninstall
	expect_output 0 '^$' find "$scratch/dkms" -name 'ib_annex*'
}

tests=(make_install_serves_modprobe_and_pkg_config missing_headers_are_named)
is_brief || tests+=(dkms_builds_for_the_kernel_it_names)
run_tests "${tests[@]}"
