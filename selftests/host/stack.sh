#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# How the build finds NVIDIA's RDMA stack, in roots that only look as if they had it.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/vm/lib.sh
. "$(dirname "$0")/../rig/vm/lib.sh"
# shellcheck source=selftests/rig/common/tap.sh
. "$TOP/selftests/rig/common/tap.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS MAKELEVEL MFLAGS OFA_DIR
stack=$TOP/kernel/compat/rdma_stack.sh
arch=$(uname -m)

new_root()
{
	OFA_SYSROOT=$(mktemp -d "$scratch/root.XXXX")
	export OFA_SYSROOT
	trees=$OFA_SYSROOT/usr/src/ofa_kernel
}

# add_tree DIRECTORY RELEASE
add_tree()
{
	install -D /dev/null "$trees/$1/include/linux/compat-2.6.h"
	touch "$trees/$1/Module.symvers"
	echo "KVERSION=$2" >"$trees/$1/configure.mk.kernel"
}

# add_their_core RELEASE BUILT_FOR: it has nothing but what modinfo reads.
add_their_core()
{
	local modules=$OFA_SYSROOT/lib/modules/$1

	mkdir -p "$modules"
	touch "$modules"/modules.{builtin,builtin.modinfo,order}
	cc -c -x c -o "$modules/ib_core.ko" - <<-END
		__attribute__((section(".modinfo"))) char info[] = "depends=mlx_compat\0vermagic=$2 SMP";
	END
	depmod -b "$OFA_SYSROOT" "$1" 2>/dev/null
}

each_kernel_gets_its_own_tree()
{
	new_root
	expect_output 0 "for the kernel's own ib_core, on 6.1.0" "$stack" describe 6.1.0
	add_tree "$arch/6.1.0" 6.1.0
	add_tree 6.2.0 6.2.0
	ln -s "$arch/6.1.0" "$trees/default"
	expect_output 0 "NVIDIA's ib_core in $trees/$arch/6.1.0, on 6.1.0" "$stack" describe 6.1.0
	expect_output 0 "^$trees/6.2.0\$" "$stack" find 6.2.0
	expect_output 0 '^$' "$stack" find 6.12.0
}

default_serves_only_the_kernel_it_was_built_for()
{
	new_root
	add_tree default 6.1.0
	expect_output 0 "^$trees/default\$" "$stack" find 6.1.0
	expect_output 0 '^$' "$stack" find 6.1.0-2
}

weak_updates_lead_to_an_earlier_kernels_tree()
{
	new_root
	add_their_core 6.1.2 6.1.1
	expect_output 1 "6.1.2 loads NVIDIA's ib_core, but .* has no headers" "$stack" find 6.1.2
	add_tree "$arch/6.1.1" 6.1.1
	expect_output 0 "^$trees/$arch/6.1.1\$" "$stack" find 6.1.2
}

# announce MAKE_ARGUMENT...: what the build says, with nothing compiled.
announce()
{
	make -n -C "$scratch/tree" KDIR="$(realpath "$CACHE/$TOOLS_KERNEL/build")" "$@" modules 2>&1 |
		grep -E '^ib_annex: |rdma_stack.sh describe' | sed 's/^ib_annex: .*/echo "&"/' | sh
}

ofa_dir_names_a_tree_or_none()
{
	new_root
	add_tree "$arch/$(<"$CACHE/$TOOLS_KERNEL/release")" any
	add_tree ../other any
	copy_sources "$scratch/tree"
	expect_output '*' "NVIDIA's ib_core in $trees/$arch/" announce
	expect_output '*' "the kernel's own ib_core" announce OFA_DIR=
	expect_output '*' "NVIDIA's ib_core in $OFA_SYSROOT/usr/src/other," \
		announce OFA_DIR="../${OFA_SYSROOT##*/}/usr/src/other"
	expect_output '*' 'OFA_DIR=/nowhere is not a built tree' announce OFA_DIR=/nowhere
}

# waits_for: what DKMS would find in BUILD_DEPENDS.
waits_for()
{
	# shellcheck disable=SC2016
	dkms_tree=$scratch/dkms bash -c '. "$0"; echo "${BUILD_DEPENDS[*]}"' "$TOP/packaging/dkms.conf.in"
}

dkms_waits_only_for_a_stack_that_it_has()
{
	mkdir -p "$scratch/dkms/mlnx-ofa_kernel/original_module"
	expect_output 0 '^$' waits_for
	mkdir -p "$scratch/dkms/mlnx-ofed-kernel/25.10/source"
	expect_output 0 '^mlnx-ofed-kernel$' waits_for
}

# is_passed_over KERNEL_HEADERS
is_passed_over()
{
	# shellcheck disable=SC2016
	kernel_source_dir=$1 bash -c '. "$0"; [[ $BUILD_EXCLUSIVE_KERNEL ]]' "$TOP/packaging/dkms.conf.in"
}

dkms_goes_by_what_a_kernel_has()
{
	mkdir "$scratch/old"
	grep -vw rdma_restrack_new "$CACHE/$TOOLS_KERNEL/build/Module.symvers" >"$scratch/old/Module.symvers"
	expect_output 0 '' is_passed_over "$scratch/old"
	expect_output 1 '' is_passed_over "$CACHE/$TOOLS_KERNEL/build"
}

run_tests each_kernel_gets_its_own_tree default_serves_only_the_kernel_it_was_built_for \
	weak_updates_lead_to_an_earlier_kernels_tree ofa_dir_names_a_tree_or_none \
	dkms_waits_only_for_a_stack_that_it_has dkms_goes_by_what_a_kernel_has
