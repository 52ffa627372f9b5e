/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_SHARE_CQ_H
#define ANNEX_SHARE_CQ_H

#include "share/object.h"
#include "share/queue.h"

/* A work request, from its posting until a member has its completion. */
struct share_slot {
	struct list_head node;
	/* NULL unless the device has it. */
	struct share_queue *queue;
	u32 generation;
	bool signaled;
	struct ib_ushare_wc wc;
};

struct share_cq {
	struct share_object object;
	u32 depth;
	struct share_slot *slots;

	/* Covers the rest, the slots, and the queues that complete here. */
	struct mutex lock;
	struct ib_cq *ibcq;
	bool ever_armed;
	struct list_head free;
	struct list_head done;
	u32 nr_done;
	/* Completions may name this QP after it is freed. */
	const struct ib_qp *dying_qp;
	u32 dying_id;
};

void annex_share_queue_init(struct share_queue *queue, struct share_object *owner,
			    struct share_cq *cq, u32 depth, u32 max_sge);
int annex_share_take_slot(struct share_queue *queue, const struct ib_ushare_wc *wc, bool signaled,
			  u64 *cookie);
void annex_share_return_slot(struct share_queue *queue, u64 cookie);
void annex_share_queue_shut(struct share_queue *queue, const struct ib_qp *dying);
void annex_share_queue_flush(struct share_queue *queue);
int annex_share_poll_cq(struct annex_call *call);
int annex_share_create_cq(struct annex_call *call);

#endif
