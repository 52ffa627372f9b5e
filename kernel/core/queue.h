/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_QUEUE_H
#define ANNEX_QUEUE_H

#include "core/stream.h"

/* A slot is what the queue stores of an event; a record is what the reader gets. */
struct annex_queue_ops {
	size_t slot_size;
	size_t record_size;
	/* Fills in a zeroed slot. */
	void (*describe_loss)(void *slot, u64 count);
	/* Both optional, for a slot that is not itself the record. */
	int (*copy_out)(const void *slot, char __user *buf);
	void (*release)(void *slot);
};

struct annex_queue {
	struct annex_stream stream;
	const struct annex_queue_ops *ops;
	/* The stream's lock covers the rest. */
	void *ring;
	u32 depth;
	u32 oldest;
	u32 count;
};

void annex_queue_destroy(struct annex_queue *queue);
int annex_queue_reserve(struct annex_queue *queue);
bool annex_queue_post(struct annex_queue *queue, const void *event);
void annex_queue_init(struct annex_queue *queue, const struct annex_queue_ops *ops);

/* These four are the stream's functions, and stream.c has their contracts. */
static inline void annex_queue_drop(struct annex_queue *queue)
{
	annex_stream_drop(&queue->stream);
}

static inline void annex_queue_shut(struct annex_queue *queue)
{
	annex_stream_shut(&queue->stream);
}

static inline ssize_t annex_queue_read(struct annex_queue *queue, struct file *filp,
				       char __user *buf, size_t size)
{
	return annex_stream_read(&queue->stream, filp, buf, size);
}

static inline __poll_t annex_queue_poll(struct annex_queue *queue, struct file *filp,
					poll_table *table)
{
	return annex_stream_poll(&queue->stream, filp, table);
}

#endif
