// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The back end for the software drivers, rxe and siw.
 *
 * These drivers pin the memory of an MR that userspace registers, which fails for I/O
 * memory, and they take no dma-buf. What they do take is a list of pages from the kernel,
 * in a fast-registration MR. So the module makes such an MR, and owns it. That also lets
 * the module end the access when the mapping goes, without the help of the process. The
 * MR's keys work in the caller's PD, and so on the caller's QPs, but uverbs knows nothing
 * of the MR.
 *
 * Binding takes these in turn, and unbinding gives them back:
 *
 * - the entry for the caller's PD, which pins that PD (pd.c);
 * - the charges to the user and the cgroup;
 * - pages for the runs that are not RAM (pagemap.c);
 * - an MR, from rxe.c or siw.c.
 *
 * The commit then exposes the MR: it makes the keys valid, by a work request on the
 * private QP (private_qp.c).
 */
#include <linux/file.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>

#include "compat/ib_private.h"
#include "core/iova.h"
#include "core/reason.h"
#include "iomem/softmr.h"

static struct annex_soft_mr *to_soft(struct annex_region *region)
{
	return container_of(region, struct annex_soft_mr, region);
}

/* Returns the static description of @ibdev's driver, or NULL if that is neither rxe nor siw. */
const struct annex_soft_driver *annex_soft_driver_of(struct ib_device *ibdev)
{
	switch (ibdev->ops.driver_id) {
	case RDMA_DRIVER_RXE:
		return &annex_rxe_driver;
	case RDMA_DRIVER_SIW:
		return &annex_siw_driver;
	default:
		return NULL;
	}
}

static int charge(struct annex_soft_mr *soft)
{
	struct annex_account *account = soft->region.file->account;
	u64 bytes = annex_range_span(&soft->region.range);
	int ret;

	ret = annex_charge(account, ANNEX_REGION_BYTES, bytes);
	if (ret)
		return ret;

	ret = annex_cgroup_charge(&soft->cgroup, soft->pd->ibpd->device);
	if (ret)
		annex_uncharge(account, ANNEX_REGION_BYTES, bytes);
	return ret;
}

static void uncharge(struct annex_soft_mr *soft)
{
	annex_cgroup_uncharge(soft->cgroup, soft->pd->ibpd->device);
	annex_uncharge(soft->region.file->account, ANNEX_REGION_BYTES,
		       annex_range_span(&soft->region.range));
}

static int get_pages(struct annex_soft_mr *soft)
{
	const struct annex_range *range = &soft->region.range;
	const struct annex_run *run;
	bool all_ram = true;

	annex_for_each_run(run, range) {
		all_ram &= run->is_ram;
		if (run->is_ram &&
		    !annex_arch_linear_map_permits(run->pfn, run->nr_pages, range->write))
			return annex_refuse(
				-ENXIO,
				"The kernel's own mapping of this memory does not allow that access");
	}
	if (all_ram)
		return 0;
	return annex_pagemaps_get(&soft->pagemaps, range, soft->region.file);
}

static void fill_sg_table(struct sg_table *table, const struct annex_range *range)
{
	unsigned long offset = offset_in_page(range->addr), left = range->length;
	struct scatterlist *sg = table->sgl;
	const struct annex_run *run;

	annex_for_each_run(run, range) {
		unsigned long bytes = min(left, (run->nr_pages << PAGE_SHIFT) - offset);

		sg_set_page(sg, pfn_to_page(run->pfn), bytes, offset);
		sg = sg_next(sg);
		left -= bytes;
		offset = 0;
	}
}

static int map_runs(struct ib_mr *mr, const struct annex_range *range)
{
	struct sg_table table;
	int ret;

	ret = sg_alloc_table(&table, range->nr_runs, GFP_KERNEL);
	if (ret)
		return ret;

	/* For these drivers a "DMA address" is a kernel pointer, so nothing needs unmapping. */
	fill_sg_table(&table, range);
	ret = ib_dma_map_sg(mr->device, table.sgl, range->nr_runs, DMA_BIDIRECTIONAL);
	if (ret == range->nr_runs)
		ret = ib_map_mr_sg(mr, table.sgl, range->nr_runs, NULL, PAGE_SIZE);
	sg_free_table(&table);
	if (ret != range->nr_runs || mr->length != range->length)
		return -EIO;
	return 0;
}

static int expose(struct annex_region *region)
{
	struct annex_soft_mr *soft = to_soft(region);
	int ret = soft->driver->expose(soft);

	if (ret)
		return ret;
	soft->request->out_lkey = soft->mr->lkey;
	soft->request->out_rkey = soft->mr->rkey;
	return 0;
}

static int commit(struct annex_soft_mr *soft, struct annex_device *device)
{
	struct annex_pd *pd = soft->pd;
	int ret;

	ret = map_runs(soft->mr, &soft->region.range);
	if (ret)
		return ret;
	soft->mr->iova = soft->request->iova;

	ret = annex_private_qp_lock(&pd->qp, pd->ibpd);
	if (ret)
		return ret;
	if (!(soft->driver->caps & IB_ANNEX_CAP_FENCED))
		ret = annex_pagemaps_outlast(&soft->pagemaps, pd->ibpd, soft->pd_name.kernel);
	if (!ret)
		ret = annex_region_commit(&soft->region, device, expose);
	annex_private_qp_unlock(&pd->qp);
	return ret;
}

static int bind_on(struct annex_soft_mr *soft, struct annex_device *device)
{
	int ret;

	soft->pd = annex_pd_get(device->ibdev, &soft->pd_name, &soft->driver->qp,
				soft->region.file->account);
	if (IS_ERR(soft->pd))
		return PTR_ERR(soft->pd);

	ret = charge(soft);
	if (ret)
		goto err_put_pd;
	ret = get_pages(soft);
	if (ret)
		goto err_uncharge;
	ret = soft->driver->get_mr(soft);
	if (ret)
		goto err_put_pages;
	ret = commit(soft, device);
	if (ret)
		goto err_put_mr;
	return 0;

err_put_mr:
	soft->driver->put_mr(soft);
err_put_pages:
	annex_pagemaps_put(&soft->pagemaps);
err_uncharge:
	uncharge(soft);
err_put_pd:
	annex_pd_put(soft->pd);
	return ret;
}

static int soft_bind(struct annex_region *region)
{
	struct annex_soft_mr *soft = to_soft(region);
	struct annex_device *device;
	int ret = -ENODEV;

	/* check_pd() left the device, since the walk may wait for userspace. Enter it again. */
	device = annex_device_enter(soft->request->device_index);
	if (IS_ERR(device))
		return PTR_ERR(device);
	if (annex_soft_driver_of(device->ibdev) == soft->driver)
		ret = bind_on(soft, device);
	annex_device_leave(device);
	return ret;
}

static void soft_fence(struct annex_region *region)
{
	struct annex_soft_mr *soft = to_soft(region);

	soft->driver->fence(soft);
}

static void soft_unbind(struct annex_region *region)
{
	struct annex_soft_mr *soft = to_soft(region);

	soft->driver->put_mr(soft);
	uncharge(soft);
	annex_pd_put(soft->pd);
	/* An owner who deregisters, and still has the mapping, may well register it again. */
	if (!region->revocation && region->notifier.mm == current->mm)
		annex_pagemaps_keep(&soft->pagemaps, region->file, region->range.addr);
	annex_pagemaps_put(&soft->pagemaps);
}

static const struct annex_region_ops soft_ops = {
	.backend = IB_ANNEX_BACKEND_SOFT_MR,
	.bind = soft_bind,
	.fence = soft_fence,
	.unbind = soft_unbind,
};

/* The library tries PD numbers in turn, so a wrong one has to fail before the walk. */
static int check_users_pd(struct annex_soft_mr *soft, struct ib_device *ibdev)
{
	const struct annex_pd_name *name = &soft->pd_name;
	struct ib_pd *pd;

	pd = annex_pin_user_pd(ibdev, name->uverbs, name->handle, name->pdn);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	annex_unpin_pd(pd);
	return 0;
}

static int check_pd(struct annex_soft_mr *soft)
{
	struct annex_device *device;
	int ret = 0;

	device = annex_device_enter(soft->request->device_index);
	if (IS_ERR(device))
		return PTR_ERR(device);

	soft->driver = annex_soft_driver_of(device->ibdev);
	if (!soft->driver)
		ret = annex_refuse(
			-EOPNOTSUPP,
			"ib_annex has no way to give I/O memory to the driver of %s: see ibx info",
			dev_name(&device->ibdev->dev));
	else if (!soft->pd_name.kernel)
		ret = check_users_pd(soft, device->ibdev);
	annex_device_leave(device);
	return ret;
}

static int check_request(struct annex_soft_mr *soft, struct annex_file *file)
{
	struct ib_annex_reg_mr *request = soft->request;
	struct annex_range *range = &soft->region.range;
	int ret;

	ret = annex_range_init(range, request->addr, request->length, request->access);
	if (ret)
		return ret;
	ret = check_pd(soft);
	if (ret)
		return ret;
	ret = annex_check_iova(request->iova, request->addr, request->length,
			       soft->driver->caps & IB_ANNEX_CAP_IOVA);
	if (ret)
		return ret;
	if (range->access & IB_ACCESS_REMOTE_ATOMIC && !(soft->driver->caps & IB_ANNEX_CAP_ATOMIC))
		return annex_refuse(
			-EOPNOTSUPP,
			"This driver has no atomics on I/O memory: leave out IBV_ACCESS_REMOTE_ATOMIC");
	if (annex_range_span(range) > soft->driver->max_length)
		return annex_refuse(
			-EFBIG,
			"The range's pages have %llu bytes, but this driver takes at most %llu: register it in parts",
			(u64)annex_range_span(range), (u64)soft->driver->max_length);
	if (!(soft->driver->caps & IB_ANNEX_CAP_FENCED) && !annex_file_trusted(file))
		return annex_refuse(
			-EPERM,
			"This driver's regions cannot be fenced, so each needs CAP_SYS_RAWIO or ib_annex's trusted_gid");

	range->max_runs = soft->driver->max_runs;
	range->keep_rights = request->flags & IB_ANNEX_REGION_KEEP_RIGHTS;
	return 0;
}

static struct annex_soft_mr *alloc_soft(struct annex_file *file, struct ib_annex_reg_mr *request)
{
	struct annex_soft_mr *soft;

	BUILD_BUG_ON(offsetof(struct annex_soft_mr, region));
	soft = kzalloc(sizeof(*soft), GFP_KERNEL_ACCOUNT);
	if (soft) {
		soft->request = request;
		annex_region_init(&soft->region, &soft_ops, file, request->user_data);
	}
	return soft;
}

/*
 * Does the work of annex_iomem_reg_kernel_mr(), which has the contract. Returns the
 * published region with a reference. Fails as annex_reg_mr() does, but for the errors
 * about the user's file and PD, and with -ENODEV if mr->pd is deallocated or on another
 * device.
 */
struct annex_region *annex_reg_kernel_mr(struct annex_kernel_mr *mr)
{
	struct annex_soft_mr *soft = alloc_soft(mr->file, &mr->request);
	int ret;

	if (!soft)
		return ERR_PTR(-ENOMEM);

	soft->pd_name.kernel = mr->pd;
	soft->region.revoked = mr->revoked;
	soft->region.owner = mr->owner;
	ret = check_request(soft, mr->file);
	if (!ret)
		ret = annex_region_start(&soft->region);
	if (ret) {
		annex_region_put(&soft->region);
		return ERR_PTR(ret);
	}
	annex_region_finish(&soft->region, 0);
	return &soft->region;
}

static int reg_mr(struct annex_call *call, struct file *uverbs)
{
	struct annex_soft_mr *soft = alloc_soft(call->context, annex_args(call));
	int ret;

	if (!soft)
		return -ENOMEM;

	soft->pd_name.uverbs = uverbs;
	soft->pd_name.handle = soft->request->pd_handle;
	soft->pd_name.pdn = soft->request->pdn;
	ret = check_request(soft, call->context);
	if (!ret)
		ret = annex_region_start(&soft->region);
	if (!ret) {
		soft->request->out_region_id = soft->region.id;
		ret = annex_region_finish(&soft->region, annex_reply(call));
	}
	annex_region_put(&soft->region);
	return ret;
}

/*
 * Handles IB_ANNEX_REG_MR, and may wait for userspace. The new region belongs to the
 * caller's annex file. Until it is reaped, it pins the PD and holds the PD's uverbs file.
 * Returns 0, or one of the errors that uapi/rdma/ib_annex.h lists for the command, or
 * -EINTR or -ERESTARTNOINTR after a signal. A failure leaves no region.
 */
int annex_reg_mr(struct annex_call *call)
{
	struct ib_annex_reg_mr *request = annex_args(call);
	struct file *uverbs = annex_uverbs_fget(request->uverbs_fd);
	int ret;

	if (IS_ERR(uverbs))
		return PTR_ERR(uverbs);
	ret = reg_mr(call, uverbs);
	fput(uverbs);
	return ret;
}
