// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A bounded, ordered queue of fixed-size events. Posting neither allocates nor
 * sleeps. Events that find the queue full are counted, and a record with that
 * count takes their place in the stream.
 *
 * Events that may have to be withdrawn are chained instead: their owner
 * allocates and bounds them, and the queue has no ring.
 */
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "core/counters.h"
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

void annex_queue_init(struct annex_queue *queue, const struct annex_queue_ops *ops)
{
	*queue = (struct annex_queue){ .ops = ops };
	init_waitqueue_head(&queue->wait);
	mutex_init(&queue->read_lock);
	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->chain);
}

static void *slot_at(struct annex_queue *queue, u32 position)
{
	return queue->ring + (queue->oldest + position) % queue->depth * queue->ops->slot_size;
}

void annex_queue_destroy(struct annex_queue *queue)
{
	while (queue->ops->release && queue->count)
		queue->ops->release(slot_at(queue, --queue->count));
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

	ring = kvmalloc_array(depth, queue->ops->slot_size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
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

static void append_loss(struct annex_queue *queue)
{
	void *slot = slot_at(queue, queue->count++);

	lockdep_assert_held(&queue->lock);
	memset(slot, 0, queue->ops->slot_size);
	queue->ops->describe_loss(slot, queue->lost);
	queue->lost = 0;
}

/* Returns false if the event was dropped, and counted. */
bool annex_queue_post(struct annex_queue *queue, const void *event)
{
	unsigned long flags;
	bool room;

	spin_lock_irqsave(&queue->lock, flags);
	room = queue->count + !!queue->lost < queue->depth;
	if (room && queue->lost)
		append_loss(queue);
	if (room)
		memcpy(slot_at(queue, queue->count++), event, queue->ops->slot_size);
	else
		queue->lost++;
	spin_unlock_irqrestore(&queue->lock, flags);
	if (!room)
		annex_count(ANNEX_EVENTS_LOST);
	wake_up_interruptible_poll(&queue->wait, EPOLLIN | EPOLLRDNORM);
	return room;
}

/* Counts an event that the caller cannot afford to post. */
void annex_queue_drop(struct annex_queue *queue)
{
	spin_lock_irq(&queue->lock);
	queue->lost++;
	spin_unlock_irq(&queue->lock);
	annex_count(ANNEX_EVENTS_LOST);
	wake_up_interruptible_poll(&queue->wait, EPOLLIN | EPOLLRDNORM);
}

void annex_queue_chain(struct annex_queue *queue, struct list_head *event)
{
	spin_lock_irq(&queue->lock);
	list_add_tail(event, &queue->chain);
	spin_unlock_irq(&queue->lock);
	wake_up_interruptible_poll(&queue->wait, EPOLLIN | EPOLLRDNORM);
}

void annex_queue_withdraw(struct annex_queue *queue, struct list_head *event)
{
	lockdep_assert_held(&queue->read_lock);

	spin_lock_irq(&queue->lock);
	list_del(event);
	spin_unlock_irq(&queue->lock);
}

/* No more will come: readers get what is left, and then ENODEV. */
void annex_queue_shut(struct annex_queue *queue)
{
	spin_lock_irq(&queue->lock);
	queue->shut = true;
	spin_unlock_irq(&queue->lock);
	wake_up_interruptible_all(&queue->wait);
}

static __poll_t readiness(struct annex_queue *queue)
{
	__poll_t ready = 0;

	spin_lock_irq(&queue->lock);
	if (queue->count || queue->lost || !list_empty(&queue->chain))
		ready |= EPOLLIN | EPOLLRDNORM;
	if (queue->shut)
		ready |= EPOLLHUP;
	spin_unlock_irq(&queue->lock);
	return ready;
}

static int copy_out(struct annex_queue *queue, const void *slot, char __user *buf)
{
	if (queue->ops->copy_out)
		return queue->ops->copy_out(slot, buf);
	return copy_to_user(buf, slot, queue->ops->record_size) ? -EFAULT : 0;
}

/* An event stays queued until it has reached the reader. */
static int read_one(struct annex_queue *queue, char __user *buf)
{
	void *slot = NULL;
	int ret;

	lockdep_assert_held(&queue->read_lock);

	spin_lock_irq(&queue->lock);
	if (!queue->count && queue->lost)
		append_loss(queue);
	if (queue->count)
		slot = slot_at(queue, 0);
	ret = queue->shut ? -ENODEV : -EAGAIN;
	spin_unlock_irq(&queue->lock);
	if (!slot)
		return ret;

	ret = copy_out(queue, slot, buf);
	if (ret)
		return ret;
	if (queue->ops->release)
		queue->ops->release(slot);

	spin_lock_irq(&queue->lock);
	queue->oldest = (queue->oldest + 1) % queue->depth;
	queue->count--;
	spin_unlock_irq(&queue->lock);
	return 0;
}

static int read_chained(struct annex_queue *queue, char __user *buf)
{
	struct list_head *event;
	u64 lost;
	int ret;

	spin_lock_irq(&queue->lock);
	event = list_empty(&queue->chain) ? NULL : queue->chain.next;
	lost = queue->lost;
	ret = queue->shut ? -ENODEV : -EAGAIN;
	spin_unlock_irq(&queue->lock);
	if (!lost)
		return event ? queue->ops->deliver(event, buf) : ret;

	ret = queue->ops->deliver_loss(lost, buf);
	if (ret)
		return ret;
	spin_lock_irq(&queue->lock);
	queue->lost -= lost;
	spin_unlock_irq(&queue->lock);
	return 0;
}

/* Never waits for an event. */
ssize_t annex_queue_take(struct annex_queue *queue, char __user *buf, size_t size)
{
	size_t done = 0;
	int ret = 0;

	if (mutex_lock_interruptible(&queue->read_lock))
		return -ERESTARTSYS;
	while (size - done >= queue->ops->record_size) {
		ret = queue->ops->deliver ? read_chained(queue, buf + done) :
					    read_one(queue, buf + done);
		if (ret)
			break;
		done += queue->ops->record_size;
		cond_resched();
	}
	mutex_unlock(&queue->read_lock);
	return done ? (ssize_t)done : ret;
}

ssize_t annex_queue_read(struct annex_queue *queue, struct file *filp, char __user *buf,
			 size_t size)
{
	ssize_t ret;

	if (size < queue->ops->record_size)
		return -EINVAL;

	for (;;) {
		ret = annex_queue_take(queue, buf, size);
		if (ret != -EAGAIN || filp->f_flags & O_NONBLOCK)
			return ret;
		if (wait_event_interruptible(queue->wait, readiness(queue)))
			return -ERESTARTSYS;
	}
}

__poll_t annex_queue_poll(struct annex_queue *queue, struct file *filp, poll_table *table)
{
	poll_wait(filp, &queue->wait, table);
	return readiness(queue);
}
