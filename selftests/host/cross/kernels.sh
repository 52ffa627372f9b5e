#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# kernels.sh [KERNEL...]
# The module compiles without a warning for those kernels, and for arm64. Nothing is loaded.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/vm/lib.sh
. "$(dirname "$0")/../../rig/vm/lib.sh"
# shellcheck source=selftests/rig/common/tap.sh
. "$TOP/selftests/rig/common/tap.sh"

unset MAKEFLAGS MAKELEVEL MFLAGS

# the_module_builds_for KERNEL
the_module_builds_for()
{
	local release

	release=$(<"$CACHE/$1/release")
	build_modules "$1" modules
	expect_output 0 "^${release//+/[+]} " modinfo -F vermagic "$WORK/$1/src/ib_annex.ko"
}

the_module_builds_for_arm64()
{
	local tree=$WORK/arm64-headers/src

	"$VM_DIR/prepare" arm64-headers
	copy_sources "$tree"
	make -s -C "$(realpath "$CACHE/arm64-headers/build")" M="$tree" -j"$(nproc)" \
		CROSS_COMPILE=aarch64-linux-gnu- KCFLAGS="-g0 -Werror $QUICK_CFLAGS" modules
	expect_output 0 'Machine: +AArch64' readelf -h "$tree/ib_annex.ko"
}

run_tests "${@/#/the_module_builds_for }" the_module_builds_for_arm64
