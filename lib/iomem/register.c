// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Registers a range of addresses: it finds out which kind of memory that is, and picks a back
 * end. iomem.h defines the words.
 *
 * A program without an MR cache registers for every transfer, so what was learnt of the device
 * and of the mapping is kept. On rxe and siw a further region then takes one system call.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "iomem.h"

/* IBV_ACCESS_FLUSH_GLOBAL and IBV_ACCESS_FLUSH_PERSISTENT, which older headers lack. */
#define ACCESS_FLUSH (1 << 8 | 1 << 9)

/*
 * A cache of the devices that have the soft back end. An entry has the device's index in its
 * upper half, and its capabilities in the lower.
 */
static atomic_ullong soft_devices[64];

/* As query_device(), but for the soft back end it may give only the index and capabilities. */
static int describe_device(struct ibv_context *context, struct ib_annex_query_device *device)
{
	uint32_t index = ibv_get_device_index(context->device);
	atomic_ullong *entry = &soft_devices[index % ARRAY_SIZE(soft_devices)];
	uint64_t known = *entry;

	if (known && known >> 32 == index) {
		*device = (struct ib_annex_query_device){
			.device_index = index,
			.out_backend = IB_ANNEX_BACKEND_SOFT_MR,
			.out_caps = (uint32_t)known,
		};
		return 0;
	}

	if (query_device(context, device))
		return -1;
	if (device->out_backend == IB_ANNEX_BACKEND_SOFT_MR)
		*entry = (uint64_t)index << 32 | (uint32_t)device->out_caps;
	return 0;
}

/*
 * Returns @access without the rights that I/O memory cannot have on @device. Many programs ask
 * for every right, so a dropped one should fail only if it is used.
 */
static unsigned int grantable(unsigned int access, const struct ib_annex_query_device *device)
{
	if (!(device->out_caps & IB_ANNEX_CAP_ATOMIC))
		access &= ~IBV_ACCESS_REMOTE_ATOMIC;
	return access &
	       ~(IBV_ACCESS_MW_BIND | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB | ACCESS_FLUSH);
}

/*
 * Tries a dma-buf first, and then the peer back end if there is one. mlx5 without on-demand
 * paging refuses a dma-buf, as do old providers.
 */
static int register_on_hardware(struct registration *registration, struct ibv_pd *pd,
				struct ib_annex_reg_mr *args,
				const struct ib_annex_query_device *device)
{
	if (args->access & IBV_ACCESS_REMOTE_ATOMIC && !(device->out_caps & IB_ANNEX_CAP_ATOMIC))
		return fail_because(
			EOPNOTSUPP,
			"The device has no atomics on I/O memory: leave out IBV_ACCESS_REMOTE_ATOMIC");

	registration->owner = getpid();
	if (device->out_backend == IB_ANNEX_BACKEND_DMABUF) {
		registration->stock = dmabuf_register(pd, args, device);
		if (registration->stock)
			return 0;
		if (!device->out_peer_client || (errno != EOPNOTSUPP && errno != EPROTONOSUPPORT))
			return -1;
	}
	registration->offered = true;
	registration->stock = peer_register(pd, args);
	return registration->stock ? 0 : -1;
}

static int create_region(struct io_mr *io, const struct mr_request *request)
{
	struct registration *registration = &io->registration;
	struct ib_annex_reg_mr args = {
		.size = sizeof(args),
		.addr = (uintptr_t)request->addr,
		.length = request->length,
		.iova = request->iova,
		.user_data = registration->cookie,
		.access = request->access,
	};
	struct ib_annex_query_device device;

	if (describe_device(request->pd->context, &device))
		return -1;

	args.device_index = device.device_index;
	if (request->like_ram) {
		/*
		 * Ordinary memory is refused this too. Check here, since grantable() may drop
		 * the right before the module sees it.
		 */
		if (args.access & IBV_ACCESS_REMOTE_ATOMIC &&
		    !(args.access & IBV_ACCESS_LOCAL_WRITE))
			return fail_because(
				EINVAL,
				"Remote write and atomic access need IBV_ACCESS_LOCAL_WRITE too");
		args.access = grantable(args.access, &device);
		args.flags = IB_ANNEX_REGION_KEEP_RIGHTS;
	}

	if (device.out_backend == IB_ANNEX_BACKEND_DMABUF || device.out_peer_client) {
		if (register_on_hardware(registration, request->pd, &args, &device))
			return -1;
	} else if (softmr_register(request->pd, &args)) {
		return -1;
	}

	registration->region_id = args.out_region_id;
	registration->generation = node_generation();
	io->mr.lkey = args.out_lkey;
	io->mr.rkey = args.out_rkey;
	return 0;
}

/*
 * Unlike ibv_reg_mr(), this does not keep the range from children after ibv_fork_init().
 * A fork never moves I/O memory, and the kernel refuses to undo MADV_DONTFORK on it.
 */
static struct ibv_mr *register_io(const struct mr_request *request)
{
	struct io_mr *io = io_mr_alloc(request->pd, request->addr, request->length);
	int error = ENOMEM;

	if (!io)
		return NULL;

	io->registration.cookie = cookie_create(&io->mr);
	if (!io->registration.cookie)
		goto err_free;
	if (create_region(io, request)) {
		error = errno;
		goto err_cookie;
	}
	cookie_assign(&io->registration, &io->mr);
	return &io->mr;

err_cookie:
	cookie_destroy(io->registration.cookie);
err_free:
	free(io);
	return fail_null(error);
}

static struct ibv_mr *register_ordinary(const struct mr_request *request)
{
	struct ibv_mr *mr = ibv_reg_mr_iova2(request->pd, request->addr, request->length,
					     request->iova, request->access);

	/* A shared context has given its own reason. */
	if (!mr && request->pd->handle != SHARED_HANDLE)
		explain_memlock(request->length);
	return mr;
}

/*
 * Registers the range as ordinary memory when the module could not be asked. errno says why
 * that was. If no descriptor was left, /proc could not be read either, so the range may be I/O
 * memory after all. uverbs would call that "not mapped", so the lack of descriptors is
 * reported instead.
 */
static struct ibv_mr *register_unprobed(const struct mr_request *request)
{
	bool was_blind = errno == EMFILE || errno == ENFILE;
	int error = errno;
	struct ibv_mr *mr = register_ordinary(request);

	if (!mr && errno == EFAULT && was_blind)
		return fail_null(error);
	return mr;
}

/* A shared context's ibv_reg_mr() takes both kinds of memory. */
static struct ibv_mr *register_in_group(const struct mr_request *request)
{
	if (!request->like_ram && !ibx_is_io_memory(request->addr, request->length))
		return fail_null(EMEDIUMTYPE);
	return register_ordinary(request);
}

/*
 * Returns one of our MRs for I/O memory. For ordinary memory it returns the provider's MR if
 * the request is like_ram, and fails with EMEDIUMTYPE if not. A range that has both kinds also
 * gives EMEDIUMTYPE, unless it is like_ram and on demand. In a shared context's PD, the MR is
 * that context's for either kind. ibx_dereg_mr() releases any of them.
 */
struct ibv_mr *register_any(const struct mr_request *request)
{
	/*
	 * An on-demand range need not be mapped, so it goes to the stock call unless all of it
	 * is I/O memory, which a device cannot page in.
	 */
	bool on_demand = request->like_ram && request->access & IBV_ACCESS_ON_DEMAND;
	struct ib_annex_probe_range probe;
	int refusal = 0;

	if (!request->pd)
		return fail_null_because(EINVAL, "pd is NULL");
	if (request->pd->handle == SHARED_HANDLE)
		return register_in_group(request);

	/*
	 * Skip the probe if the range was I/O memory last time. The module checks the range
	 * anyway, so a wrong guess only fails, and the probe then finds out why.
	 */
	if (range_was_io(request->addr, request->length)) {
		struct ibv_mr *mr = register_io(request);

		if (mr)
			return mr;
		refusal = errno;
	}

	if (range_probe(request->addr, request->length, &probe)) {
		if (on_demand)
			return register_ordinary(request);
		return NULL;
	}
	if (!probe.out_content && request->like_ram)
		return register_unprobed(request);
	if (probe.out_content == IB_ANNEX_RANGE_IO) {
		if (refusal)
			return fail_null(refusal);
		return register_io(request);
	}
	if (on_demand || (request->like_ram && !(probe.out_content & IB_ANNEX_RANGE_IO)))
		return register_ordinary(request);
	if (!probe.out_content && node_fd() < 0)
		return NULL;
	return fail_null(EMEDIUMTYPE);
}

struct ibv_mr *ibx_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       unsigned int access)
{
	PUBLIC_CALL(ibx_strerror);

	return register_any(
		&(struct mr_request){ pd, addr, length, iova, access, .like_ram = true });
}

struct ibv_mr *ibx_reg_mr(struct ibv_pd *pd, void *addr, size_t length, unsigned int access)
{
	PUBLIC_CALL(ibx_strerror);

	return ibx_reg_mr_iova(pd, addr, length, (uintptr_t)addr, access);
}

struct ibv_mr *ibx_reg_io_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			     unsigned int access)
{
	PUBLIC_CALL(ibx_strerror);

	return register_any(
		&(struct mr_request){ pd, addr, length, iova, access, .like_ram = false });
}
