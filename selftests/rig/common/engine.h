/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The DMA engine that stands in for an HCA, and a driver's buffer that it copies to and from. */
#ifndef TESTS_ENGINE_H
#define TESTS_ENGINE_H

#include "selftests/rig/common/rig.h"
#include "selftests/rig/modules/ibx_edu.h"

struct engine {
	int control;
	struct rig rig;
	struct memory staging;
	struct ibv_mr *staging_mr;
};

/* The test goes on as a trusted user. */
void engine_open(struct engine *engine, enum edu_importer importer);
void engine_close(struct engine *engine);
/* Loads the engine's driver anew, with these module parameters. */
void engine_reload(const char *parameters);

/* Writes new bytes. Returns 0, or the errno. */
int dma_write(struct engine *engine, struct extent to);
/* For these two, @at is @offset into @memory. */
bool dma_write_lands(struct engine *engine, struct extent at, const struct memory *memory,
		     size_t offset);
bool dma_read_matches(struct engine *engine, struct extent at, const struct memory *memory,
		      size_t offset);
struct edu_describe engine_describe(struct engine *engine, struct ibv_mr *mr);
struct edu_translate engine_translate(struct engine *engine, uint64_t dma);

/* How many buffers of ibx_testmem are allocated, and how many regions this user has. */
long long live_buffers(void);
int count_regions(void);

#endif
