#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# make rpm. Packages are unpacked into a directory, never installed.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/vm/lib.sh
. "$(dirname "$0")/../../rig/vm/lib.sh"
# shellcheck source=selftests/rig/common/tap.sh
. "$TOP/selftests/rig/common/tap.sh"

version=$(<"$TOP/VERSION")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS MAKELEVEL MFLAGS
tree=$scratch/tree
root=$scratch/root

# query PACKAGE OPTION
query()
{
	rpm --dbpath "$scratch/db" -qp "$2" "$tree/build/rpm/$1-$version"-*.rpm
}

make_rpm_builds_six_packages()
{
	local package

	mkdir "$tree" "$root"
	tar -C "$TOP" --exclude=./build --exclude=.git -c . | tar -C "$tree" -x
	logged "$scratch/log" make -C "$tree" rpm
	for package in ib-annex-{dkms,tools} libibannex{,-devel} libibcm{,-devel}; do
		rpm2cpio "$tree/build/rpm/$package-$version"-*.rpm | cpio --quiet -idD "$root"
	done
}

rpmlint_has_no_complaint()
{
	expect_output 0 ' 0 errors, 0 warnings' \
		rpmlint -c "$TOP/packaging/rpmlint.toml" "$tree"/build/rpm/*.rpm
}

each_package_has_its_part()
{
	expect_output 0 /usr/bin/ibx query ib-annex-tools --list
	expect_output 0 'libibannex-preload\.so.*libibannex\.so\.1' query libibannex --list
	expect_output 0 'infiniband/annex\.h.*libibannex\.pc.*ibx_reg_mr\.3' query libibannex-devel --list
	expect_output 0 'libibcm\.so\.1' query libibcm --list
	expect_output 0 'infiniband/cm\.h' query libibcm-devel --list
	expect_output 0 'libibverbs\.so\.1' query libibannex --requires
}

ibx_runs_and_finds_the_preload_library()
{
	expect_output 0 "$root/usr/lib64/libibannex-preload\.so" \
		env LD_LIBRARY_PATH="$root/usr/lib64" "$root/usr/bin/ibx" run -- cat /proc/self/maps
}

dkms_source_is_complete()
{
	local source=$root/usr/src/ib_annex-$version name

	for name in Kbuild VERSION kernel uapi; do
		diff -r -x '*.o' -x '.*' "$tree/$name" "$source/$name"
	done
	test -x "$source/kernel/compat/rdma_stack.sh"
	grep -qx "PACKAGE_VERSION=\"$version\"" "$source/dkms.conf"
	expect_output 0 "dkms install ib_annex/$version.*dkms remove" query ib-annex-dkms --scripts
	grep -q 'kmod load ib_annex' "$root/usr/lib/udev/rules.d/90-ib-annex.rules"
}

run_tests make_rpm_builds_six_packages rpmlint_has_no_complaint each_package_has_its_part \
	ibx_runs_and_finds_the_preload_library dkms_source_is_complete
