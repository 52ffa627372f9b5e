#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# How ibx run gets between a program and its libibverbs, with stand-ins for both.
# It uses the staged userspace. No device is needed.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/vm/lib.sh
. "$(dirname "$0")/../rig/vm/lib.sh"
# shellcheck source=selftests/rig/common/tap.sh
. "$TOP/selftests/rig/common/tap.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prefix=$WORK/prefix/opt/annex
sources=$TOP/selftests/host/preload
host=$scratch/plugin-host

compile()
{
	cc -D_GNU_SOURCE -fPIC -I"$TOP" -I"$TOP/lib/include" -I"$TOP/uapi" "$@"
}

# build_plugin COPY SONAME [FLAG...]: a plug-in with its own libibverbs in its RUNPATH.
build_plugin()
{
	local directory=$scratch/$1

	mkdir "$directory"
	compile -shared -DCOPY="$1" -o "$directory/$2" "$sources/verbs.c" "${@:3}" \
		-Wl,-soname,"$2" -Wl,--version-script="$sources/verbs.map"
	compile -shared -DVERBS="\"$2\"" -o "$directory/plugin.so" "$sources/plugin.c" "${@:3}" \
		"$directory/$2" -Wl,-rpath,"$directory"
}

# The host has no module, and ibx run says so.
run()
{
	"$prefix/bin/ibx" run -- "$@" 2> >(grep -v 'modprobe ib_annex' >&2)
}

the_stand_ins_work_alone()
{
	compile -o "$host" "$TOP/selftests/iomem/plugin/host.c"
	build_plugin 1 libibverbs.so.1
	build_plugin 2 libibverbs-0123abcd.so.1.14 -fno-plt -Wl,-z,relro,-z,now,--hash-style=sysv
	expect_output 0 '^copy 1, 0 of 4' "$host" local "$scratch/1/plugin.so"
}

# reaches_a_plugin WAY
reaches_a_plugin()
{
	expect_output 0 '^copy 1, 4 of 4' run "$host" "$1" "$scratch/1/plugin.so"
	expect_output 0 '^copy 2, 4 of 4' run "$host" "$1" "$scratch/2/plugin.so"
}

each_copy_of_libibverbs_gets_its_own_calls()
{
	expect_output 0 '^copy 1, 4 of 4.*copy 2, 4 of 4.*copy 1, 4 of 4' \
		run "$host" local "$scratch"/{1,2,1}/plugin.so
}

plain_ld_preload_is_enough()
{
	expect_output 0 '^copy 2, 4 of 4' env LD_PRELOAD="$prefix/lib/libibannex-preload.so" \
		"$host" deepbind "$scratch/2/plugin.so"
}

another_wrapper_sees_each_call_once()
{
	local ours=$prefix/lib/libibannex-preload.so theirs=$scratch/wrapper.so order

	compile -shared -o "$theirs" "$sources/wrapper.c"
	for order in "$ours:$theirs" "$theirs:$ours"; do
		expect_output 0 '^(traced.){4}copy 1' \
			env LD_PRELOAD="$order" "$host" global "$scratch/1/plugin.so"
	done
}

a_program_without_rdma_gets_no_rdma_library()
{
	expect_output 0 libibannex-preload run cat /proc/self/maps
	expect_output 1 '^$' run grep -E 'libibverbs|librdmacm|libibannex\.so' /proc/self/maps
}

# jemalloc and the sanitizers have as much.
a_library_with_much_static_tls_loads()
{
	compile -shared -ftls-model=initial-exec -o "$scratch/libtls.so" -x c - \
		<<<'__thread char state[65536]; char *get(void) { return state; }'
	compile -o "$scratch/tls-host" "$TOP/selftests/iomem/plugin/host.c" \
		-Wl,--no-as-needed "$scratch/libtls.so"
	expect_output 0 '^copy 1, 4 of 4' run "$scratch/tls-host" local "$scratch/1/plugin.so"
}

run_tests the_stand_ins_work_alone 'reaches_a_plugin '{local,lazy,global,deepbind} \
	each_copy_of_libibverbs_gets_its_own_calls plain_ld_preload_is_enough \
	another_wrapper_sees_each_call_once a_program_without_rdma_gets_no_rdma_library \
	a_library_with_much_static_tls_loads
