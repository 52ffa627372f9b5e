/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_QUEUE_H
#define ANNEX_QUEUE_H

#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/spinlock.h>

/* A slot is what the queue stores of an event; a record is what the reader gets. */
struct annex_queue_ops {
	size_t slot_size;
	size_t record_size;
	/* Fills in a zeroed slot. */
	void (*describe_loss)(void *slot, u64 count);
	/* Both optional, for a slot that is not itself the record. */
	int (*copy_out)(const void *slot, char __user *buf);
	void (*release)(void *slot);
	/* A chained queue has only these and record_size. The first withdraws what it delivers. */
	int (*deliver)(struct list_head *event, char __user *buf);
	int (*deliver_loss)(u64 count, char __user *buf);
};

struct annex_queue {
	const struct annex_queue_ops *ops;
	wait_queue_head_t wait;
	/* Lets one reader at a time copy the oldest record out. */
	struct mutex read_lock;
	/* Covers the rest. */
	spinlock_t lock;
	struct list_head chain;
	void *ring;
	u32 depth;
	u32 oldest;
	u32 count;
	u64 lost;
	bool shut;
};

void annex_queue_init(struct annex_queue *queue, const struct annex_queue_ops *ops);
void annex_queue_destroy(struct annex_queue *queue);
int annex_queue_reserve(struct annex_queue *queue);
bool annex_queue_post(struct annex_queue *queue, const void *event);
void annex_queue_drop(struct annex_queue *queue);
void annex_queue_chain(struct annex_queue *queue, struct list_head *event);
void annex_queue_withdraw(struct annex_queue *queue, struct list_head *event);
ssize_t annex_queue_take(struct annex_queue *queue, char __user *buf, size_t size);
void annex_queue_shut(struct annex_queue *queue);
ssize_t annex_queue_read(struct annex_queue *queue, struct file *filp, char __user *buf,
			 size_t size);
__poll_t annex_queue_poll(struct annex_queue *queue, struct file *filp, poll_table *table);

#endif
