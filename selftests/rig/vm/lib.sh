# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2034
# Shared by the scripts that run on the host.

VM_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
TOP=$(cd "$VM_DIR/../../.." && pwd)
CACHE=${IBX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ib_annex}
ALL_KERNELS="6.1 6.12 latest debug"
WORK=$TOP/build/vm
# The kselftest harness and checkpatch come from this kernel's source package.
TOOLS_KERNEL=6.12
GUEST_SELFTESTS=/opt/annex/lib/ib_annex/selftests/run
PATH=$PATH:/usr/sbin:/sbin

say()
{
	printf '== %s\n' "$*" >&2
}

die()
{
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

check_kernel_name()
{
	[[ -n $1 && $1 != *' '* && " $ALL_KERNELS " == *" $1 "* ]] ||
		die "unknown kernel '$1': choose from $ALL_KERNELS"
}

# logged FILE COMMAND...: stay quiet unless the command fails.
logged()
{
	local log=$1

	shift
	"$@" >"$log" 2>&1 && return
	tail -n 40 "$log" >&2
	die "failed: $* (the whole log is $log)"
}

# set_up KERNEL...: everything that a fresh host lacks.
set_up()
{
	local kernel

	for kernel in "$@"; do
		check_kernel_name "$kernel"
	done
	"$VM_DIR/install-deps" "$TOOLS_KERNEL" "$@"
	for kernel in "$TOOLS_KERNEL" "$@"; do
		"$VM_DIR/prepare" "$kernel"
	done
}

# copy_sources DIR: a module is built beside its sources, so each build gets its own.
copy_sources()
{
	mkdir -p "$1"
	(cd "$TOP" && find Kbuild Makefile VERSION ./*.mk ./*/build.mk kernel uapi selftests/rig/modules \
		-type f ! -name '*.o' ! -name '*.ko' ! -name '*.mod*' ! -name '.*' ! -name probed.h \
		-exec cp --parents -u -t "$1" {} +)
}

# build_userspace MAKE_ARGUMENT...
build_userspace()
{
	env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS make -s -k -C "$TOP" -j"$(nproc)" WERROR=1 \
		BUILD=build/vm/user \
		KSELFTEST_DIR="$CACHE/$TOOLS_KERNEL/source/tools/testing/selftests" "$@"
}
