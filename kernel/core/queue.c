// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A bounded, ordered queue of fixed-size events. Posting neither allocates nor
 * sleeps. Events that find the queue full are counted, and a record with that
 * count takes their place in the stream.
 */
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "core/queue.h"

#define MIN_DEPTH 2
#define MAX_DEPTH (1 << 20)

static unsigned int max_events = 4096;

static int set_max_events(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, MIN_DEPTH, MAX_DEPTH);
}

static const struct kernel_param_ops max_events_ops = {
	.set = set_max_events,
	.get = param_get_uint,
};
module_param_cb(max_events, &max_events_ops, &max_events, 0644);
MODULE_PARM_DESC(max_events, "Most unread events of one file, 2 to 1048576 (default 4096)");

void annex_queue_init(struct annex_queue *queue, size_t record_size,
		      void (*describe_loss)(void *record, u64 count))
{
	*queue = (struct annex_queue){ .record_size = record_size, .describe_loss = describe_loss };
	init_waitqueue_head(&queue->wait);
	mutex_init(&queue->read_lock);
	spin_lock_init(&queue->lock);
}

void annex_queue_destroy(struct annex_queue *queue)
{
	mutex_destroy(&queue->read_lock);
	kvfree(queue->ring);
}

/* Comes before the first post. Files that never get an event need no ring. */
int annex_queue_reserve(struct annex_queue *queue)
{
	u32 depth = READ_ONCE(max_events);
	void *ring;

	if (READ_ONCE(queue->depth))
		return 0;

	ring = kvmalloc_array(depth, queue->record_size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!ring)
		return -ENOMEM;

	spin_lock_irq(&queue->lock);
	if (!queue->depth) {
		swap(queue->ring, ring);
		WRITE_ONCE(queue->depth, depth);
	}
	spin_unlock_irq(&queue->lock);
	kvfree(ring);
	return 0;
}

static void *slot(struct annex_queue *queue, u32 position)
{
	lockdep_assert_held(&queue->lock);
	return queue->ring + (queue->oldest + position) % queue->depth * queue->record_size;
}

static void append_loss(struct annex_queue *queue)
{
	void *record = slot(queue, queue->count++);

	memset(record, 0, queue->record_size);
	queue->describe_loss(record, queue->lost);
	queue->lost = 0;
}

void annex_queue_post(struct annex_queue *queue, const void *record)
{
	unsigned long flags;

	spin_lock_irqsave(&queue->lock, flags);
	if (queue->count + !!queue->lost >= queue->depth) {
		queue->lost++;
	} else {
		if (queue->lost)
			append_loss(queue);
		memcpy(slot(queue, queue->count++), record, queue->record_size);
	}
	spin_unlock_irqrestore(&queue->lock, flags);
	wake_up_interruptible_poll(&queue->wait, EPOLLIN | EPOLLRDNORM);
}

static bool readable(struct annex_queue *queue)
{
	bool ready;

	spin_lock_irq(&queue->lock);
	ready = queue->count || queue->lost;
	spin_unlock_irq(&queue->lock);
	return ready;
}

/* A record stays queued until it has reached the reader. */
static int read_one(struct annex_queue *queue, char __user *buf)
{
	void *record = NULL;

	lockdep_assert_held(&queue->read_lock);

	spin_lock_irq(&queue->lock);
	if (!queue->count && queue->lost)
		append_loss(queue);
	if (queue->count)
		record = slot(queue, 0);
	spin_unlock_irq(&queue->lock);

	if (!record)
		return -EAGAIN;
	if (copy_to_user(buf, record, queue->record_size))
		return -EFAULT;

	spin_lock_irq(&queue->lock);
	queue->oldest = (queue->oldest + 1) % queue->depth;
	queue->count--;
	spin_unlock_irq(&queue->lock);
	return 0;
}

static ssize_t read_available(struct annex_queue *queue, char __user *buf, size_t size)
{
	size_t done = 0;
	int ret = 0;

	if (mutex_lock_interruptible(&queue->read_lock))
		return -ERESTARTSYS;
	while (size - done >= queue->record_size) {
		ret = read_one(queue, buf + done);
		if (ret)
			break;
		done += queue->record_size;
		cond_resched();
	}
	mutex_unlock(&queue->read_lock);
	return done ? (ssize_t)done : ret;
}

ssize_t annex_queue_read(struct annex_queue *queue, struct file *filp, char __user *buf,
			 size_t size)
{
	ssize_t ret;

	if (size < queue->record_size)
		return -EINVAL;

	for (;;) {
		ret = read_available(queue, buf, size);
		if (ret != -EAGAIN || filp->f_flags & O_NONBLOCK)
			return ret;
		if (wait_event_interruptible(queue->wait, readable(queue)))
			return -ERESTARTSYS;
	}
}

__poll_t annex_queue_poll(struct annex_queue *queue, struct file *filp, poll_table *table)
{
	poll_wait(filp, &queue->wait, table);
	return readable(queue) ? EPOLLIN | EPOLLRDNORM : 0;
}
