# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2154
# Cross-builds userspace for the arm64 guests.

# stage_arm64_userspace ROOT
stage_arm64_userspace()
{
	local build=build/vm/$kernel/user page_size=4096

	[[ $kernel != arm64-16k ]] || page_size=16384
	PKG_CONFIG_LIBDIR=$ARM64_ROOT/usr/lib/aarch64-linux-gnu/pkgconfig \
		build_userspace BUILD="$build" AR=aarch64-linux-gnu-ar \
		CC="aarch64-linux-gnu-gcc --sysroot=$ARM64_ROOT" \
		CFLAGS=-O1 CPPFLAGS=-DTEST_PAGE_SIZE=${page_size}UL \
		PREFIX=/opt/annex DESTDIR="$1" install-user install-selftests
	cp -r "$TOP/$build/examples" "$VM_DIR/guest" "$1/opt/annex"
	cp "$VM_DIR/guest/init" "$ARM64_ROOT/usr/bin/busybox" "$1"
}
