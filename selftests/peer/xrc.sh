#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The tests of channels again, on rxe with the XRC layer.
here=$(dirname "$0")
IBX_TEST_XRC_LAYER=1 LD_PRELOAD=$here/libxrclayer.so exec "$here/peer_channels" -v rxe "$@"
