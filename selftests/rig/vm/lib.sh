# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2034
# Shared by the scripts that run on the host.

VM_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
TOP=$(cd "$VM_DIR/../../.." && pwd)
CACHE=${IBX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ib_annex}
# The slowest come first, so that no core is left idle at the end of make check-all.
ALL_KERNELS="debug 6.12 6.1 latest 5.10 vendor arm64 arm64-16k"
WORK=$TOP/build/vm
# The kselftest harness and checkpatch come from this kernel's source package.
TOOLS_KERNEL=6.12
# The kernel "vendor" is this one, with a stand-in for NVIDIA's RDMA stack.
VENDOR_BASE=${IBX_VENDOR_BASE:-6.12}
# What programs were written against, and must go on working with.
RELEASED_COMMIT=33ec31cd6fb3415d66918b3180334bd3a5c35848
GUEST_SELFTESTS=/opt/annex/lib/ib_annex/selftests/run
# Most of a kernel file's compile time goes on its headers, and these save a quarter of it.
# They change no code. A warning is then not traced back through the macros that it came from.
QUICK_CFLAGS='-ftrack-macro-expansion=0 --param=ggc-min-heapsize=1000000'
PATH=$PATH:/usr/sbin:/sbin
# shellcheck source=selftests/rig/vm/arm64/lib.sh
. "$VM_DIR/arm64/lib.sh"

say()
{
	printf '== %s\n' "$*" >&2
}

die()
{
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

is_kernel_name()
{
	[[ -n $1 && $1 != *' '* && " $ALL_KERNELS " == *" $1 "* ]]
}

check_kernel_name()
{
	is_kernel_name "$1" || die "unknown kernel '$1': choose from $ALL_KERNELS"
}

# show_progress FILE: twice a minute, until its input ends, says where to watch.
show_progress()
{
	local started=$SECONDS

	until read -r -t 30 || (($? <= 128)); do
		echo "   still at it after $((SECONDS - started)) s; the log is $1" >&2
	done
}

# logged FILE COMMAND...: shows the command's output only if it fails.
logged()
{
	local log=$1 running status=0

	shift
	exec {running}> >(show_progress "$log")
	"$@" >"$log" 2>&1 {running}>&- || status=$?
	exec {running}>&-
	((status != 0)) || return 0
	tail -n 40 "$log" >&2
	die "failed: $* (the whole log is $log)"
}

# set_up PURPOSES KERNEL...: everything that a fresh host lacks. See install-deps.
set_up()
{
	local purposes kernel

	read -r -a purposes <<<"$1"
	shift
	for kernel in "$@"; do
		check_kernel_name "$kernel"
	done
	"$VM_DIR/install-deps" build "${purposes[@]}" "$TOOLS_KERNEL" "$@"
	# Downloading and unpacking use one core, so kernels are prepared side by side.
	printf '%s\n' "$TOOLS_KERNEL" "$@" | awk '!seen[$0]++' |
		xargs -n 1 -P "$(nproc)" "$VM_DIR/prepare"
}

# copy_sources DIR: a module is built beside its sources, so each build gets its own.
copy_sources()
{
	local file

	mkdir -p "$1"
	(cd "$TOP" && find Kbuild Makefile VERSION ./*.mk ./*/build.mk kernel uapi selftests/rig/modules \
		-type f ! -name '*.o' ! -name '*.ko' ! -name '*.mod*' ! -name '.*' ! -name probed.h |
		while read -r file; do
			# A file that a checkout has only touched is not compiled again.
			cmp -s "$file" "$1/$file" || cp --parents -t "$1" "$file"
		done)
}

# build_modules KERNEL MAKE_ARGUMENT...: in $WORK/KERNEL/src, where the objects are kept.
build_modules()
{
	local tree=$WORK/$1/src flags=(KCFLAGS="-g0 -Werror $QUICK_CFLAGS")

	# The linter and the guests share this kernel's objects.
	[[ $1 != "$TOOLS_KERNEL" ]] || flags+=(W=1)
	[[ $1 != debug ]] || flags+=(GCOV_PROFILE=y)
	# The stack is found as on a host, but in this kernel's root.
	flags+=(OFA_SYSROOT="$CACHE/$1/root")
	copy_sources "$tree"
	logged "$WORK/$1/build.log" "$VM_DIR/kmake" "$1" "$tree" "${flags[@]}" "${@:2}"
}

has_release()
{
	git -C "$TOP" cat-file -e "$RELEASED_COMMIT" 2>/dev/null
}

# build_userspace MAKE_ARGUMENT...
build_userspace()
{
	env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS make -s -k -C "$TOP" -j"$(nproc)" WERROR=1 \
		BUILD=build/vm/user \
		KSELFTEST_DIR="$CACHE/$TOOLS_KERNEL/source/tools/testing/selftests" "$@"
}
