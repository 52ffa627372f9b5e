#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# rdma_stack.sh find | describe RELEASE
#
# NVIDIA's RDMA stack replaces ib_core with a build whose structs differ, so the module has
# to be compiled against the headers of whichever ib_core the kernel RELEASE will load.
# "find" prints that stack's tree, or nothing for the kernel's own ib_core. "describe" says
# the same in a sentence. Both fail if the stack is there and its tree is not.
#
# OFA_DIR, if set, is the answer. OFA_SYSROOT is where to look, in place of /.
set -eu

action=$1
release=$2
sysroot=${OFA_SYSROOT-}
trees=$sysroot/usr/src/ofa_kernel
PATH=$PATH:/usr/sbin:/sbin

die()
{
	echo "ib_annex: $*" >&2
	exit 1
}

is_tree()
{
	[ -f "$1/Module.symvers" ] && [ -f "$1/include/linux/compat-2.6.h" ]
}

# ib_core_says FIELD: nothing if that kernel's modules are not installed.
ib_core_says()
{
	modinfo -b "${sysroot:-/}" -k "$release" -F "$1" ib_core 2>/dev/null || true
}

# tree_built_for RELEASE: older stacks leave the architecture out, or have only "default".
tree_built_for()
{
	for tree in "$trees/$(uname -m)/$1" "$trees/$1"; do
		if is_tree "$tree"; then
			echo "$tree"
			return 0
		fi
	done
	# This link leads to the tree that was installed last, for whatever kernel.
	is_tree "$trees/default" || return 1
	grep -qsxF "KVERSION=$1" "$trees/default/configure.mk.kernel" || return 1
	echo "$trees/default"
}

search()
{
	if tree_built_for "$release"; then
		return
	fi
	case $(ib_core_says depends) in
	*mlx_compat*) ;;
	*) return ;;
	esac
	# RHEL's weak updates let a kernel use modules that were built for an earlier one.
	if tree_built_for "$(ib_core_says vermagic | cut -d' ' -f1)"; then
		return
	fi
	die "$release loads NVIDIA's ib_core, but $trees has no headers for it." \
		"Install the stack's -devel or -dkms package, or set OFA_DIR."
}

if [ "${OFA_DIR+set}" ]; then
	found=$OFA_DIR
else
	found=$(search)
fi
if [ "$found" ] && ! is_tree "$found"; then
	die "OFA_DIR=$found is not a built tree of NVIDIA's stack:" \
		"it lacks Module.symvers or include/linux/compat-2.6.h."
fi

if [ "$action" = find ]; then
	echo "$found"
elif [ "$found" ]; then
	echo "ib_annex: building for NVIDIA's ib_core in $found, on $release"
else
	echo "ib_annex: building for the kernel's own ib_core, on $release"
fi
