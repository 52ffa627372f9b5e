#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The tests of channels again, as on devices without SRQs.
here=$(dirname "$0")
cases=(-f channels)
[[ ! ${IBX_TEST_BRIEF-} ]] || cases=(-t the_first_send_starts_the_channel_and_the_hello_brings_all_srqs
	-t a_malformed_or_oversized_hello_is_refused)
IBX_TEST_NO_SRQ=1 LD_PRELOAD=$here/libquirks.so exec "$here/peer_channels" "${cases[@]}" "$@"
