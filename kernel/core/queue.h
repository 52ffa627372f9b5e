/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_QUEUE_H
#define ANNEX_QUEUE_H

#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/spinlock.h>

struct annex_queue {
	size_t record_size;
	void (*describe_loss)(void *record, u64 count);
	wait_queue_head_t wait;
	/* Lets one reader at a time copy the oldest record out. */
	struct mutex read_lock;
	/* Covers the rest. */
	spinlock_t lock;
	void *ring;
	u32 depth;
	u32 oldest;
	u32 count;
	u64 lost;
};

void annex_queue_init(struct annex_queue *queue, size_t record_size,
		      void (*describe_loss)(void *record, u64 count));
void annex_queue_destroy(struct annex_queue *queue);
int annex_queue_reserve(struct annex_queue *queue);
void annex_queue_post(struct annex_queue *queue, const void *record);
ssize_t annex_queue_read(struct annex_queue *queue, struct file *filp, char __user *buf,
			 size_t size);
__poll_t annex_queue_poll(struct annex_queue *queue, struct file *filp, poll_table *table);

#endif
