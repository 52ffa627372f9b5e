/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Memory and MRs for the benchmarks of I/O memory. A failure ends the program. */
#ifndef BENCH_REGIONS_H
#define BENCH_REGIONS_H

#include <infiniband/annex.h>

/* Both ways to register use this PD, which start_afresh() makes. */
extern struct ibv_pd *current_pd;

void start_afresh(struct ibv_context *context);
char *map_bar_file(const char *path, size_t size);
char *map_ram(size_t size);
struct ibv_mr *reg(void *addr, size_t size);
struct ibv_mr *reg_stock(void *addr, size_t size);

#endif
