// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rdma/ib_annex.h>

#include "fuzz.h"

#define SIZE IB_ANNEX_SCRATCH_SIZE

static uint32_t add_region(struct fuzzer *fuzzer, int fd, const struct fuzz_device *device,
			   uint8_t *map)
{
	uint64_t addr = POINTER(map) + below(fuzzer, SIZE / 2);
	struct ib_annex_reg_mr mr = {
		.device_index = device->index,
		.uverbs_fd = device->pd->context->cmd_fd,
		.pd_handle = device->pd->handle,
		.pdn = device->pdn,
		.addr = addr,
		.length = 1 + below(fuzzer, SIZE / 2),
		.iova = addr,
		.access = below(fuzzer, 8) | IBV_ACCESS_LOCAL_WRITE,
	};
	struct ib_annex_export_dmabuf dmabuf = {
		.addr = POINTER(map),
		.length = PAGE,
		.access = mr.access,
		.device_index = IB_ANNEX_NO_DEVICE,
	};

	if (below(fuzzer, 3)) {
		ATTEMPT(fuzzer, fd, IB_ANNEX_REG_MR, &mr);
		return mr.out_region_id;
	}
	if (!ATTEMPT(fuzzer, fd, IB_ANNEX_EXPORT_DMABUF, &dmabuf))
		close(dmabuf.out_fd);
	return dmabuf.out_region_id;
}

/* An offer of no bytes is refused on any stack, and with a reason. */
static void offer_and_ask_why_not(struct fuzzer *fuzzer, int fd, uint8_t *map)
{
	struct ib_annex_offer_region offer = { .addr = POINTER(map),
					       .length = PAGE,
					       .device_index = IB_ANNEX_NO_DEVICE };
	struct ib_annex_offer_region empty = { .size = sizeof(empty) };
	struct ib_annex_explain explain = { .error = EINVAL, .text = POINTER(fuzzer->arena) };

	ATTEMPT(fuzzer, fd, IB_ANNEX_OFFER_REGION, &offer);
	ioctl(fd, IB_ANNEX_OFFER_REGION, &empty);
	ATTEMPT(fuzzer, fd, IB_ANNEX_EXPLAIN, &explain);
}

/* Waits for the node, which is readable only after a revocation, or for what is ready at once. */
static void wait_briefly(struct fuzzer *fuzzer, int fd)
{
	int ready = eventfd(1, 0);
	struct ib_annex_wait wait = { .fd = below(fuzzer, 4) ? ready : fd, .timeout_ns = 100000 };

	ATTEMPT(fuzzer, fd, IB_ANNEX_WAIT, &wait);
	close(ready);
}

void play_iomem(struct fuzzer *fuzzer)
{
	const struct fuzz_device *device = &fuzzer->world->devices[below(fuzzer, 2)];
	int fd = open(IB_ANNEX_NODE, O_RDWR | O_NONBLOCK);
	bool on_bar = !below(fuzzer, 8) && fuzzer->world->bar >= 0;
	/* Older kernels leak a BAR's memory type when its mapping is split, so it stays whole. */
	size_t piece = on_bar ? SIZE : PAGE;
	/* Beside the arena, so that a damaged address finds nothing else. */
	uint8_t *map = mmap(fuzzer->arena + 2 * ARENA_SIZE, SIZE, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_FIXED, on_bar ? fuzzer->world->bar : fd, 0);
	struct ib_annex_query_device query = { .device_index = device->index };
	struct ib_annex_probe_range probe = { .addr = POINTER(map), .length = SIZE };
	struct ib_annex_query_region region = {};
	struct ib_annex_destroy_region destroy = {};
	struct ib_annex_next_region next = {};
	struct ib_annex_event events[2];

	CHECK(map != MAP_FAILED);
	ATTEMPT(fuzzer, fd, IB_ANNEX_QUERY_DEVICE, &query);
	ATTEMPT(fuzzer, fd, IB_ANNEX_PROBE_RANGE, &probe);
	destroy.region_id = add_region(fuzzer, fd, device, map);
	region.region_id = destroy.region_id;
	if (!below(fuzzer, 3))
		mprotect(map + piece * below(fuzzer, SIZE / piece), piece, below(fuzzer, 4));
	if (!below(fuzzer, 3))
		munmap(map + piece * below(fuzzer, SIZE / piece), piece);
	ATTEMPT(fuzzer, fd, IB_ANNEX_QUERY_REGION, &region);
	ATTEMPT(fuzzer, fd, IB_ANNEX_NEXT_REGION, &next);
	offer_and_ask_why_not(fuzzer, fd, map);
	wait_briefly(fuzzer, fd);
	attempt_read(fuzzer, fd, events, sizeof(events), 0);
	ATTEMPT(fuzzer, fd, IB_ANNEX_DESTROY_REGION, &destroy);
	munmap(map, SIZE);
	close(fd);
}
