# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2034,SC2154
# Unpacks the arm64 kernels and their userland. No package's scripts are run.

ARM64_PACKAGES=(base-passwd bash busybox-static coreutils dash findutils grep ibverbs-providers
	infiniband-diags iproute2 jq kmod libc-bin mawk mount opensm rdmacm-utils sed
	sysvinit-utils util-linux
	libc6-dev libibumad-dev libibverbs-dev libjson-c-dev libkmod-dev libmnl-dev librdmacm-dev)

use_arm64_packages()
{
	apt_options+=(-o APT::Architecture=arm64 -o APT::Architectures=arm64)
	use_suites bookworm bookworm-security
}

# The linker would follow an absolute link out of the tree, to the host's file.
make_links_relative()
{
	local link

	find "$1" -type l -lname '/*' | while read -r link; do
		ln -sfnr "$1$(readlink "$link")" "$link"
	done
}

prepare_arm64_userland()
{
	local root=$dir/root deb

	use_arm64_packages
	apt-get "${apt_options[@]}" install -y --download-only --no-install-recommends \
		"${ARM64_PACKAGES[@]}"
	mkdir -p "$root"/usr/{bin,lib,sbin}
	ln -s usr/{bin,lib,sbin} "$root"
	for deb in "$dir"/work/apt/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$root" \
			--no-same-owner --no-same-permissions --exclude='./usr/share/'{doc,locale,man}
	done
	make_links_relative "$root"

	# This is all that the guests miss of what the packages' scripts do.
	ln -s mawk "$root/usr/bin/awk"
	cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
	cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
	chmod -R a+rX "$root"
	release=bookworm
}

# It has the same release as the x86 kernel $TOOLS_KERNEL, and so shares that one's
# common headers, build tools and source of siw.
prepare_arm64_kernel()
{
	local twin=$CACHE/$TOOLS_KERNEL headers

	release=$(<"$twin/release")
	release=${release%amd64}$name
	headers=linux-headers-$release
	use_arm64_packages
	apt-cache "${apt_options[@]}" show "$headers" &>/dev/null ||
		die "Debian does not have $headers: delete $twin to get the newest release"

	mkdir -p "$dir/root/usr/lib"
	ln -s usr/lib "$dir/root/lib"
	unpack "$dir/root" "linux-image-$release-unsigned" "$headers"
	mv "$dir/root/boot/vmlinuz-$release" "$dir/vmlinuz"

	ln -s "root/usr/src/$headers" "$dir/build"
	ln -s "$twin"/root/usr/lib/linux-kbuild-* "$dir/root/usr/lib"
	sed -i "s|/usr/src/|$twin/root/usr/src/|" "$dir/build/Makefile"
	rm -f "$dir/build/vmlinux"

	mkdir -p "$dir/source/drivers/infiniband/sw/siw"
	find "$twin/source/drivers/infiniband/sw/siw" \( -name Makefile -o -name '*.[ch]' \) \
		! -name '*.mod.c' -exec cp -t "$dir/source/drivers/infiniband/sw/siw" {} +
	build_siw
}

# arm64_recipe NAME: prepares what that cache entry needs, and prints what it is made from.
arm64_recipe()
{
	if is_arm64 "$1"; then
		"$VM_DIR/prepare" "$TOOLS_KERNEL" >&2 || return
		"$VM_DIR/prepare" arm64-userland >&2 || return
		cat "$CACHE/$TOOLS_KERNEL/release"
	else
		echo "${ARM64_PACKAGES[*]}"
	fi
}
