// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A bounded, ordered queue of fixed-size events, kept in a ring. Posting
 * neither allocates nor sleeps. Events that find the queue full are counted,
 * and a record with that count takes their place in the stream.
 */
#include <linux/mm.h>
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

static void *slot_at(struct annex_queue *queue, u32 position)
{
	return queue->ring + (queue->oldest + position) % queue->depth * queue->ops->slot_size;
}

/* Releases the unread events and the ring. Nobody may be using the queue any more. */
void annex_queue_destroy(struct annex_queue *queue)
{
	while (queue->ops->release && queue->count)
		queue->ops->release(slot_at(queue, --queue->count));
	annex_stream_destroy(&queue->stream);
	kvfree(queue->ring);
}

/*
 * Allocates the ring, unless the queue has one. Call this before the first
 * post; a file that never gets an event then needs no ring. Returns 0 or
 * -ENOMEM.
 */
int annex_queue_reserve(struct annex_queue *queue)
{
	u32 depth = READ_ONCE(max_events);
	void *ring;

	if (READ_ONCE(queue->depth))
		return 0;

	ring = kvmalloc_array(depth, queue->ops->slot_size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!ring)
		return -ENOMEM;

	spin_lock_irq(&queue->stream.lock);
	if (!queue->depth) {
		swap(queue->ring, ring);
		WRITE_ONCE(queue->depth, depth);
	}
	spin_unlock_irq(&queue->stream.lock);
	kvfree(ring);
	return 0;
}

static void append_loss(struct annex_queue *queue)
{
	void *slot = slot_at(queue, queue->count++);

	lockdep_assert_held(&queue->stream.lock);
	memset(slot, 0, queue->ops->slot_size);
	queue->ops->describe_loss(slot, queue->stream.lost);
	queue->stream.lost = 0;
}

/*
 * Copies the slot at @event into the queue, in any context. Returns false if
 * the queue is full: the event is then counted as lost, and whatever the slot
 * refers to is still the caller's to release.
 */
bool annex_queue_post(struct annex_queue *queue, const void *event)
{
	struct annex_stream *stream = &queue->stream;
	unsigned long flags;
	bool room;

	spin_lock_irqsave(&stream->lock, flags);
	/* After a loss, the record that tells of it needs a slot too. */
	room = queue->count + !!stream->lost < queue->depth;
	if (room) {
		if (stream->lost)
			append_loss(queue);
		memcpy(slot_at(queue, queue->count++), event, queue->ops->slot_size);
	} else {
		stream->lost++;
	}
	spin_unlock_irqrestore(&stream->lock, flags);
	if (!room)
		annex_count(ANNEX_EVENTS_LOST);
	annex_stream_wake(stream);
	return room;
}

static int copy_out(struct annex_queue *queue, const void *slot, char __user *buf)
{
	if (queue->ops->copy_out)
		return queue->ops->copy_out(slot, buf);
	return copy_to_user(buf, slot, queue->ops->record_size) ? -EFAULT : 0;
}

/* An event stays queued until it has reached the reader. */
static int read_one(struct annex_stream *stream, char __user *buf)
{
	struct annex_queue *queue = container_of(stream, struct annex_queue, stream);
	void *slot = NULL;
	int ret;

	lockdep_assert_held(&stream->read_lock);

	spin_lock_irq(&stream->lock);
	if (!queue->count && stream->lost)
		append_loss(queue);
	if (queue->count)
		slot = slot_at(queue, 0);
	ret = stream->shut ? -ENODEV : -EAGAIN;
	spin_unlock_irq(&stream->lock);
	if (!slot)
		return ret;

	ret = copy_out(queue, slot, buf);
	if (ret)
		return ret;
	if (queue->ops->release)
		queue->ops->release(slot);

	spin_lock_irq(&stream->lock);
	queue->oldest = (queue->oldest + 1) % queue->depth;
	queue->count--;
	spin_unlock_irq(&stream->lock);
	return 0;
}

static bool has_events(struct annex_stream *stream)
{
	return container_of(stream, struct annex_queue, stream)->count;
}

static const struct annex_stream_ops stream_ops = {
	.has_events = has_events,
	.read_one = read_one,
};

/* The queue has no ring until annex_queue_reserve(). annex_queue_destroy() undoes both. */
void annex_queue_init(struct annex_queue *queue, const struct annex_queue_ops *ops)
{
	*queue = (struct annex_queue){ .ops = ops };
	annex_stream_init(&queue->stream, &stream_ops, ops->record_size);
}
