// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <unistd.h>

#include "iomem.h"

/* uverbs never gives this handle out, so stock calls on our MRs fail in the kernel. */
#define NO_HANDLE UINT32_MAX

struct io_mr {
	struct ibv_mr mr;
	/* Stock calls take an ibv_mr to be the start of a provider's larger struct. */
	char zeros[256];
	/* The provider's MR over our dma-buf, if that is the back end. */
	struct ibv_mr *imported;
	uint32_t region_id;
	pid_t owner;
	unsigned int generation;
	uint64_t cookie;
	void *mapping;
	size_t mapping_size;
};

int ibx_is_io_mr(const struct ibv_mr *mr)
{
	return mr && mr->handle == NO_HANDLE;
}

static int create_region(struct io_mr *io, uint64_t iova, unsigned int access)
{
	struct ib_annex_reg_mr request = {
		.size = sizeof(request),
		.addr = (uintptr_t)io->mr.addr,
		.length = io->mr.length,
		.iova = iova,
		.user_data = io->cookie,
		.access = access,
	};
	struct ib_annex_query_device device;

	if (query_device(io->mr.context, &device))
		return -1;

	request.device_index = device.device_index;
	if (device.out_backend == IB_ANNEX_BACKEND_DMABUF) {
		io->imported = dmabuf_register(io->mr.pd, &request, &device);
		if (!io->imported)
			return -1;
	} else if (softmr_register(io->mr.pd, &request)) {
		return -1;
	}

	io->region_id = request.out_region_id;
	io->mr.lkey = request.out_lkey;
	io->mr.rkey = request.out_rkey;
	return 0;
}

static struct ibv_mr *reg_probed(struct ibv_pd *pd, const struct ib_annex_probe_range *probe,
				 uint64_t iova, unsigned int access)
{
	struct io_mr *io;
	int error = ENOMEM;

	if (probe->out_content != IB_ANNEX_RANGE_IO)
		return fail_null(EMEDIUMTYPE);

	io = calloc(1, sizeof(*io));
	if (!io)
		return NULL;

	io->mr.context = pd->context;
	io->mr.pd = pd;
	io->mr.addr = (void *)(uintptr_t)probe->addr;
	io->mr.length = probe->length;
	io->mr.handle = NO_HANDLE;
	io->owner = getpid();
	io->generation = node_generation();
	io->cookie = cookie_create(&io->mr);
	if (!io->cookie)
		goto err_free;

	/* Whole mappings: splitting one makes x86's PAT log errors on older kernels. */
	io->mapping = (void *)(uintptr_t)probe->out_map_start;
	io->mapping_size = probe->out_map_end - probe->out_map_start;
	if (ibv_dontfork_range(io->mapping, io->mapping_size))
		goto err_cookie;

	if (!create_region(io, iova, access))
		return &io->mr;

	error = errno;
	ibv_dofork_range(io->mapping, io->mapping_size);
err_cookie:
	cookie_destroy(io->cookie);
err_free:
	free(io);
	return fail_null(error);
}

static struct ibv_mr *reg_ordinary(struct ibv_pd *pd, void *addr, size_t length,
				   unsigned int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

struct ibv_mr *ibx_reg_mr(struct ibv_pd *pd, void *addr, size_t length, unsigned int access)
{
	struct ib_annex_probe_range probe;

	if (!pd)
		return fail_null(EINVAL);
	/* An on-demand range need not be mapped at all. */
	if (access & IBV_ACCESS_ON_DEMAND)
		return reg_ordinary(pd, addr, length, access);

	if (range_probe(addr, length, &probe))
		return NULL;
	if (probe.out_content & IB_ANNEX_RANGE_IO)
		return reg_probed(pd, &probe, (uintptr_t)addr, access);
	return reg_ordinary(pd, addr, length, access);
}

struct ibv_mr *ibx_reg_io_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			     unsigned int access)
{
	struct ib_annex_probe_range probe;

	if (!pd)
		return fail_null(EINVAL);
	if (range_probe(addr, length, &probe))
		return NULL;
	if (!probe.out_content && node_fd() < 0)
		return NULL;
	return reg_probed(pd, &probe, iova, access);
}

static int destroy_region(struct io_mr *io)
{
	struct ib_annex_destroy_region destroy = { .size = sizeof(destroy),
						   .region_id = io->region_id };
	int error;

	/* The dma-buf, and with it the region, goes with its last importer. */
	if (io->imported) {
		error = io->owner == getpid() ? ibv_dereg_mr(io->imported) : 0;
		/* After the device's removal uverbs has destroyed the MR itself. */
		return error && error != EIO ? fail(error) : 0;
	}

	/* A region that is not found went with a descriptor that the program closed. */
	if (io->generation == node_generation() && node_ioctl(IB_ANNEX_DESTROY_REGION, &destroy) &&
	    errno != ENOENT && errno != ENOPKG)
		return -1;
	return 0;
}

int ibx_dereg_mr(struct ibv_mr *mr)
{
	struct io_mr *io = (struct io_mr *)mr;
	int error;

	if (!mr)
		return fail(EINVAL);
	if (!ibx_is_io_mr(mr)) {
		error = ibv_dereg_mr(mr);
		return error ? fail(error) : 0;
	}
	if (destroy_region(io))
		return -1;

	ibv_dofork_range(io->mapping, io->mapping_size);
	cookie_destroy(io->cookie);
	free(io);
	return 0;
}

int ibx_mr_revoked(const struct ibv_mr *mr)
{
	struct ib_annex_query_region query = { .size = sizeof(query) };
	const struct io_mr *io = (const struct io_mr *)mr;

	if (!mr)
		return fail(EINVAL);
	if (!ibx_is_io_mr(mr))
		return IBX_LIVE;
	if (io->generation != node_generation())
		return fail(ENOENT);

	query.region_id = io->region_id;
	if (!node_ioctl(IB_ANNEX_QUERY_REGION, &query))
		return query.out_revocation;
	/* Only the device's removal releases a dma-buf from under its MR. */
	return io->imported && errno == ENOENT ? IBX_REVOKED_DEVICE : -1;
}
