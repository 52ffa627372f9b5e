#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# probe.sh FILE COMPILER [FLAG...]
# Prints "#define HAVE_X" for each "#ifdef PROBE_X" block of FILE that compiles.
set -eu

file=$1
shift
set -- "$@" -DMODULE -DKBUILD_MODNAME='"probe"' -DKBUILD_BASENAME='"probe"' \
	-DKBUILD_MODFILE='"probe"' -Wno-error -Werror=implicit-function-declaration \
	-Werror=incompatible-pointer-types -fsyntax-only "$file"

# A broken toolchain must not pass for a kernel that lacks everything.
"$@"

sed -n 's/^#ifdef PROBE_//p' "$file" | while read -r name; do
	if "$@" "-DPROBE_$name" 2>/dev/null; then
		echo "#define HAVE_$name"
	fi
done
