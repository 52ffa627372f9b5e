// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An open file's reference count, and the way into its device. */
#include <linux/memcontrol.h>
#include <linux/slab.h>

#include "ucm/file.h"

/*
 * Keeps the file's device from being removed until annex_ucm_leave(). The
 * caller must not touch user memory in between. Returns 0, or -ENODEV if the
 * device has gone.
 */
int annex_ucm_enter(struct ucm_file *file)
{
	down_read(&file->device->lock);
	if (!READ_ONCE(file->device->gone))
		return 0;
	up_read(&file->device->lock);
	return -ENODEV;
}

/* Undoes a successful annex_ucm_enter(). */
void annex_ucm_leave(struct ucm_file *file)
{
	up_read(&file->device->lock);
}

static void free_file(struct kref *ref)
{
	struct ucm_file *file = container_of(ref, struct ucm_file, ref);

	annex_stream_destroy(&file->chain.stream);
	put_net(file->net);
	mem_cgroup_put(file->memcg);
	annex_account_put(file->account);
	kfree(file);
}

/* Drops a reference. The open descriptor holds one, and so does each ID. */
void annex_ucm_file_put(struct ucm_file *file)
{
	kref_put(&file->ref, free_file);
}
