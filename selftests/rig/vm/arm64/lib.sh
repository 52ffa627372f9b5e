# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2034
# What all scripts know about the arm64 guests. lib.sh reads it. Each other file in this
# directory is the arm64 part of the script of the same name.

# The guests' /usr and /etc, and what their programs are compiled against.
ARM64_ROOT=$CACHE/arm64-userland/root

is_arm64()
{
	[[ $1 == arm64 || $1 == arm64-16k ]]
}
