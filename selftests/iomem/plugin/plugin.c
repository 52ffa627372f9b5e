// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Moves bytes through RAM and a BAR with plain libibverbs calls, and names its libibverbs. */
#include <dlfcn.h>
#include <stdio.h>

#include "selftests/rig/common/rig.h"

int plugin_run(void)
{
	/* A function's address is bound by another kind of relocation than a call is. */
	static typeof(&ibv_dereg_mr) volatile dereg = ibv_dereg_mr;
	struct memory bar = map_bar("LARGE", 0, 2 * MiB);
	struct ibv_mr *mr, keys;
	Dl_info library;
	struct rig rig;

	CHECK(dladdr(ibv_alloc_pd, &library));
	puts(library.dli_fname);
	fflush(stdout);

	rig_open(&rig, "RXE");
	mr = ibv_reg_mr(rig.pd, bar.addr, PAGE, ACCESS_RW);
	CHECK(mr);
	keys = *mr;
	check_peer_write(&rig, extent_of(mr, 0, PAGE), &bar, 0);
	CHECK(!dereg(mr));
	CHECK(!peer_can(&rig, IBV_WR_RDMA_WRITE, extent_of(&keys, 0, PAGE)));
	rig_close(&rig);
	return 0;
}
