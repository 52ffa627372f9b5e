// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * An MR is either pinned memory of a member, or a region of I/O memory.
 *
 * Work requests hold no reference on their MRs. As in verbs, one whose MR has
 * gone fails in the driver: the PD holds only the group's own MRs, so a stale
 * key can reach nothing else.
 */
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "compat/compat.h"
#include "core/iova.h"
#include "core/reason.h"
#include "iomem/iomem.h"
#include "share/member.h"
#include "share/mr.h"

static struct share_mr *to_mr(struct share_object *object)
{
	return container_of(object, struct share_mr, object);
}

static void describe_mr(struct share_object *object, struct ib_ushare_object *info)
{
	struct share_mr *mr = to_mr(object);

	info->length = mr->length;
	info->base = mr->base;
	info->rkey = mr->rkey;
	info->access = mr->access;
	info->mr_flags = mr->flags;
	if (READ_ONCE(mr->revoked)) {
		info->state = IB_USHARE_CLOSED;
		info->error = ESTALE;
	}
}

static void unpin(struct share_object *object)
{
	struct share_mr *mr = to_mr(object);

	/* After a failure the pages stay pinned, and so stay charged. */
	if (!ib_dereg_mr(mr->ibmr))
		annex_uncharge(object->account, ANNEX_PINNED_PAGES, mr->pinned_pages);
}

static void free_pinned(struct share_object *object)
{
	if (to_mr(object)->buffer)
		fput(to_mr(object)->buffer);
	if (to_mr(object)->private_mm)
		mmdrop(to_mr(object)->private_mm);
}

static const struct share_ops pinned_ops = {
	.type = IB_USHARE_MR,
	.is_hca_object = true,
	.describe = describe_mr,
	.stop = unpin,
	.free = free_pinned,
};

static void forget_region(struct share_object *object)
{
	annex_iomem_dereg_kernel_mr(to_mr(object)->region);
}

/* The region makes its own charge to the cgroup. */
static const struct share_ops io_ops = {
	.type = IB_USHARE_MR,
	.describe = describe_mr,
	.forget = forget_region,
};

static struct share_mr *new_mr(struct annex_call *call, const struct share_ops *ops)
{
	struct ib_ushare_reg_mr *args = annex_args(call);
	struct share_mr *mr = annex_share_new(call, ops, sizeof(*mr), args->tag, 0);

	if (!IS_ERR(mr)) {
		mr->base = args->flags & IB_USHARE_MR_IOVA ? args->iova : args->addr;
		mr->length = args->length;
		mr->access = args->access;
		mr->flags = args->flags & (IB_USHARE_MR_BUFFER | IB_USHARE_MR_IO);
	}
	return mr;
}

/* The driver charges the caller's mm too, but that may end long before the MR does. */
static int pin(struct share_mr *mr, u64 addr)
{
	struct annex_account *account = mr->object.account;
	bool unlimited = ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);
	u64 limit = unlimited ? U64_MAX : rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;

	mr->pinned_pages = PFN_UP(offset_in_page(mr->base) + mr->length);
	if (annex_charge_within(account, ANNEX_PINNED_PAGES, mr->pinned_pages, limit))
		return annex_refuse(
			-ENOMEM,
			"Pinning %llu KiB on top of the user's %llu KiB in groups would pass RLIMIT_MEMLOCK, %llu KiB: raise it with ulimit -l",
			(u64)mr->pinned_pages << (PAGE_SHIFT - 10),
			atomic64_read(&account->used[ANNEX_PINNED_PAGES]) << (PAGE_SHIFT - 10),
			limit << (PAGE_SHIFT - 10));

	mr->ibmr =
		ib_reg_user_mr(mr->object.group->pd->ibpd, addr, mr->length, mr->base, mr->access);
	if (IS_ERR(mr->ibmr)) {
		annex_uncharge(account, ANNEX_PINNED_PAGES, mr->pinned_pages);
		return PTR_ERR(mr->ibmr);
	}
	mr->lkey = mr->ibmr->lkey;
	mr->rkey = mr->ibmr->rkey;
	return 0;
}

/* Any other kind of file could hold the group in turn, and neither would ever be freed. */
static int hold_buffer(struct share_mr *mr, int fd)
{
	struct vm_area_struct *vma;
	struct inode *inode;
	bool mapped;

	mr->buffer = fget(fd);
	if (!mr->buffer)
		return -EBADF;
	inode = file_inode(mr->buffer);
	if (!S_ISREG(inode->i_mode) || inode->i_sb->s_magic != TMPFS_MAGIC)
		return -EBADFD;

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;
	vma = vma_lookup(current->mm, mr->base);
	mapped = vma && vma->vm_file == mr->buffer && vma->vm_flags & VM_SHARED && !vma->vm_pgoff &&
		 vma->vm_start == mr->base && vma->vm_end - mr->base >= mr->length;
	mmap_read_unlock(current->mm);
	return mapped ? 0 : -EINVAL;
}

/* A child has its own copy of a private page, at the same address. */
static int note_if_private(struct share_mr *mr, unsigned long addr)
{
	unsigned long end = addr + mr->length;
	struct vm_area_struct *vma;

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;
	while (addr < end) {
		vma = vma_lookup(current->mm, addr);
		if (!vma || !(vma->vm_flags & VM_MAYSHARE))
			break;
		addr = vma->vm_end;
	}
	mmap_read_unlock(current->mm);

	if (addr < end) {
		mmgrab(current->mm);
		mr->private_mm = current->mm;
	}
	return 0;
}

static int reg_pinned(struct annex_call *call)
{
	struct ib_ushare_reg_mr *args = annex_args(call);
	struct share_mr *mr = new_mr(call, &pinned_ops);
	int ret;

	if (IS_ERR(mr))
		return PTR_ERR(mr);

	if (args->flags & IB_USHARE_MR_BUFFER)
		ret = hold_buffer(mr, args->buffer_fd);
	else
		ret = note_if_private(mr, args->addr);
	if (!ret)
		ret = pin(mr, args->addr);
	if (ret) {
		annex_share_abandon(&mr->object);
		return ret;
	}
	return annex_share_publish(&mr->object);
}

static void region_revoked(void *owner)
{
	struct share_mr *mr = owner;

	WRITE_ONCE(mr->revoked, true);
	annex_share_announce(mr->object.group,
			     (struct ib_ushare_event){ .type = IB_USHARE_EVENT_CLOSED,
						       .id = mr->object.id,
						       .error = ESTALE });
}

static int reg_io(struct annex_call *call)
{
	struct share_member *member = call->context;
	struct share_group *group = member->object.group;
	struct ib_ushare_reg_mr *args = annex_args(call);
	struct share_mr *mr = new_mr(call, &io_ops);
	struct annex_kernel_mr io = {
		.file = member->rights,
		.pd = group->pd,
		.request = { .device_index = group->limits.device_index,
			     .addr = args->addr,
			     .length = args->length,
			     .access = args->access },
		.revoked = region_revoked,
		.owner = mr,
	};
	int ret;

	if (IS_ERR(mr))
		return PTR_ERR(mr);

	io.request.iova = mr->base;
	if (args->flags & IB_USHARE_MR_KEEP_RIGHTS)
		io.request.flags = IB_ANNEX_REGION_KEEP_RIGHTS;
	mr->region = annex_iomem_reg_kernel_mr(&io);
	ret = PTR_ERR_OR_ZERO(mr->region);
	if (ret) {
		annex_share_abandon(&mr->object);
		return ret;
	}
	mr->lkey = io.request.out_lkey;
	mr->rkey = io.request.out_rkey;
	return annex_share_publish(&mr->object);
}

static int check_iova(struct share_group *group, const struct ib_ushare_reg_mr *args)
{
	if (!(args->flags & IB_USHARE_MR_IOVA))
		return args->iova ? -EINVAL : 0;
	/* siw ignores any IOVA but the address. */
	return annex_check_iova(args->iova, args->addr, args->length, !group->is_iwarp);
}

static int check_request(struct share_group *group, const struct ib_ushare_reg_mr *args)
{
	u32 writes = args->access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC);

	if (args->access & ~(IB_ACCESS_LOCAL_WRITE | SHARE_REMOTE_ACCESS))
		return annex_refuse(-EOPNOTSUPP, "A shared MR cannot have the access flags %#x",
				    args->access & ~(IB_ACCESS_LOCAL_WRITE | SHARE_REMOTE_ACCESS));
	if (!args->length)
		return annex_refuse(-EINVAL, "The range has length 0");
	if (writes && !(args->access & IB_ACCESS_LOCAL_WRITE))
		return annex_refuse(
			-EINVAL, "Remote write and atomic access need IBV_ACCESS_LOCAL_WRITE too");
	if (args->flags & IB_USHARE_MR_BUFFER && args->flags != IB_USHARE_MR_BUFFER)
		return -EINVAL;
	if (args->length > group->limits.out_max_mr_length - offset_in_page(args->addr))
		return annex_refuse(
			-EFBIG,
			"The range has %llu bytes, but this driver takes at most %llu: register it in parts",
			args->length, group->limits.out_max_mr_length);
	if (args->addr > ULONG_MAX - PAGE_SIZE - args->length)
		return -EOVERFLOW;
	return check_iova(group, args);
}

/* Handles IB_USHARE_REG_MR. Returns the new MR's ID, or a negative errno. */
int annex_share_reg_mr(struct annex_call *call)
{
	struct ib_ushare_reg_mr *args = annex_args(call);
	int ret = check_request(share_group_of(call), args);

	if (ret)
		return ret;
	if (args->flags & IB_USHARE_MR_IO)
		return reg_io(call);
	return annex_share_on_device(call, reg_pinned);
}
