/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef IBX_PRELOAD_H
#define IBX_PRELOAD_H

#include <stdbool.h>

#include <infiniband/annex.h>

/* Exports a function as libibverbs's @symbol: "name@version", or "name@@version" for the default. */
#define REPLACES(symbol) __attribute__((symver(symbol)))

/* libibverbs's own function, of the same type as @ours; NULL if it has none. */
#define STOCK(ours, name, version)                                   \
	({                                                           \
		static void *found_;                                 \
		(typeof(&(ours)))find_stock(&found_, name, version); \
	})

void *find_stock(void **cache, const char *name, const char *version);
__attribute__((format(printf, 1, 2))) void explain(const char *format, ...);

bool is_ours_to_register(const void *addr, size_t length, unsigned int access);
struct ibv_mr *register_io(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			   unsigned int access);

struct ibv_mr *preload_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access);
struct ibv_mr *preload_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				   int access);
struct ibv_mr *preload_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				    unsigned int access);
int preload_dereg_mr(struct ibv_mr *mr);
int preload_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		     int access);
void preload_unimport_mr(struct ibv_mr *mr);
int preload_close_device(struct ibv_context *context);

/* The start of rdma-core's struct ibv_mr_init_attr, which older headers lack. */
struct mr_init_attr {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
};

enum {
	MR_INIT_IOVA = 1 << 0,
	MR_INIT_ADDR = 1 << 1
};

struct ibv_mr *preload_reg_mr_ex(struct ibv_pd *pd, struct mr_init_attr *attr);

/* The layouts of IBVERBS_1.0, which wrap today's objects. */
struct pd_1_0 {
	void *context;
	uint32_t handle;
	struct ibv_pd *real;
};

struct mr_1_0 {
	void *context;
	struct pd_1_0 *pd;
	uint32_t handle;
	uint32_t lkey;
	uint32_t rkey;
	struct ibv_mr *real;
};

struct mr_1_0 *preload_reg_mr_1_0(struct pd_1_0 *pd, void *addr, size_t length, int access);
int preload_dereg_mr_1_0(struct mr_1_0 *mr);

#endif
