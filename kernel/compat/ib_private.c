// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Finds a caller's verbs objects, which uverbs offers no call for. */
#include <linux/cdev.h>
#include <linux/file.h>
#include <linux/platform_device.h>
#include <rdma/restrack.h>

#include "compat/ib_private.h"

/* Another file's private_data may be anything, so this comes before any use of it. */
bool annex_is_uverbs(struct file *filp)
{
	struct inode *inode = file_inode(filp);
	const struct class *class;
	struct cdev *cdev;

	if (!S_ISCHR(inode->i_mode))
		return false;

	/* The file holds the cdev, which holds its parent. Any device shows the ktype to expect. */
	cdev = inode->i_cdev;
	if (!cdev || cdev->ops != filp->f_op || !cdev->kobj.parent ||
	    get_ktype(cdev->kobj.parent) != get_ktype(&platform_bus.kobj))
		return false;

	class = kobj_to_dev(cdev->kobj.parent)->class;
	return class && !strcmp(class->name, "infiniband_verbs");
}

struct file *annex_uverbs_fget(int fd)
{
	struct file *filp = fget(fd);

	if (!filp)
		return ERR_PTR(-EBADF);
	if (!annex_is_uverbs(filp)) {
		fput(filp);
		return ERR_PTR(-EBADFD);
	}
	return filp;
}

/* As uverbs does for a reader: -1 means that a writer, such as destroy, has it. */
static bool pin_unless_dying(struct ib_pd *pd)
{
	if (!atomic_add_unless(&pd->uobject->usecnt, 1, -1))
		return false;

	atomic_inc(&pd->usecnt);
	/* The destroyer that gets in next must see the PD in use. */
	smp_mb__after_atomic();
	atomic_dec(&pd->uobject->usecnt);
	return true;
}

/*
 * Returns the PD if it is @handle of @uverbs. Until it is unpinned,
 * deallocating it gives EBUSY, and the caller has to hold @uverbs: a close
 * would find the PD in use and WARN.
 */
struct ib_pd *annex_uverbs_pin_pd(struct ib_device *ibdev, struct file *uverbs, u32 handle, u32 pdn)
{
	struct rdma_restrack_entry *res;
	struct ib_pd *pd;

	res = rdma_restrack_get_byid(ibdev, RDMA_RESTRACK_PD, pdn);
	if (IS_ERR(res))
		return ERR_PTR(-ENOENT);

	pd = container_of(res, struct ib_pd, res);
	if (!pd->uobject || pd->uobject->ufile != uverbs->private_data ||
	    pd->uobject->id != handle || !pin_unless_dying(pd))
		pd = ERR_PTR(-ENOENT);

	rdma_restrack_put(res);
	return pd;
}

void annex_uverbs_unpin_pd(struct ib_pd *pd)
{
	atomic_dec(&pd->usecnt);
}
