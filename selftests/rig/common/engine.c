// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "selftests/rig/common/engine.h"
#include "tools/common/device.h"

void engine_open(struct engine *engine, enum edu_importer importer)
{
	const char *device = machine("EDU");

	become_user(true);
	engine->control = open_as_root(EDU_NODE, O_RDWR);
	if (ioctl(engine->control, EDU_SET_IMPORTER, importer))
		skip_test("a kernel with this kind of importer");
	CHECK(!ioctl(engine->control, EDU_SET_DMA_BITS, 64));
	engine->rig.context = open_device_named(device);
	CHECK(engine->rig.context);
	engine->rig.pd = ibv_alloc_pd(engine->rig.context);
	engine->staging = map_buffer(TESTMEM_HIGH_ORDER, PAGE, true);
	engine->staging_mr = must_register(&engine->rig, engine->staging.addr, PAGE, ACCESS_RW);
}

void engine_close(struct engine *engine)
{
	CHECK(!ibx_dereg_mr(engine->staging_mr));
	ibv_close_device(engine->rig.context);
	close(engine->control);
}

void engine_reload(const char *parameters)
{
	need_disposable_machine();
	AWAIT(!shell("rmmod ibx_edu 2>/dev/null"));
	CHECK(!shell("modprobe ibx_edu %s", parameters));
}

static int copy(struct engine *engine, struct extent from, struct extent to)
{
	struct edu_copy args = { from.addr, to.addr, from.mr->lkey, to.mr->lkey, to.length, 0 };

	return ioctl(engine->control, EDU_COPY, &args) ? errno : 0;
}

int dma_write(struct engine *engine, struct extent to)
{
	random_bytes(engine->staging.addr, to.length);
	return copy(engine, extent_of(engine->staging_mr, 0, to.length), to);
}

bool dma_write_lands(struct engine *engine, struct extent at, const struct memory *memory,
		     size_t offset)
{
	return !dma_write(engine, at) &&
	       backing_holds(memory, offset, engine->staging.addr, at.length);
}

bool dma_read_matches(struct engine *engine, struct extent at, const struct memory *memory,
		      size_t offset)
{
	random_bytes(engine->staging.addr, at.length);
	return !copy(engine, at, extent_of(engine->staging_mr, 0, at.length)) &&
	       backing_holds(memory, offset, engine->staging.addr, at.length);
}

struct edu_describe engine_describe(struct engine *engine, struct ibv_mr *mr)
{
	struct edu_describe result = { .key = mr->lkey };

	CHECK(!ioctl(engine->control, EDU_DESCRIBE, &result));
	return result;
}

struct edu_translate engine_translate(struct engine *engine, uint64_t dma)
{
	struct edu_translate result = { .dma = dma };

	CHECK(!ioctl(engine->control, EDU_TRANSLATE, &result));
	CHECK(result.out_has_iommu == !shell("grep -q iommu.strict=1 /proc/cmdline"));
	return result;
}

long long live_buffers(void)
{
	return read_number("/sys/module/ibx_testmem/parameters/open_buffers");
}

int count_regions(void)
{
	struct ibx_region_info info = {};
	int count = 0;

	while (!ibx_next_region(info.id, &info, sizeof(info)))
		count++;
	return count;
}
