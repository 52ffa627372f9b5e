#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# probe.sh FILE COMPILER [FLAG...]
# Prints "#define ANNEX_HAVE_X" for each "#ifdef PROBE_X" block of FILE that compiles.
# The prefix keeps these apart from the HAVE_ macros of NVIDIA's stack.
set -eu

file=$1
shift
set -- "$@" -DMODULE -DKBUILD_MODNAME='"probe"' -DKBUILD_BASENAME='"probe"' \
	-DKBUILD_MODFILE='"probe"' -Wno-error -Werror=implicit-function-declaration \
	-Werror=incompatible-pointer-types -fsyntax-only "$file"

names=$(sed -n 's/^#ifdef PROBE_//p' "$file")

# shellcheck disable=SC2046,SC2086
if "$@" $(printf ' -DPROBE_%s' $names) 2>/dev/null; then
	printf '#define ANNEX_HAVE_%s\n' $names
	exit
fi

# A broken toolchain must not pass for a kernel that lacks everything.
"$@"

for name in $names; do
	if "$@" "-DPROBE_$name" 2>/dev/null; then
		echo "#define ANNEX_HAVE_$name"
	fi
done
