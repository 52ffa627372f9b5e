/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Test only: the XRC verbs on top of rxe, as a library to preload.
 *
 * Send and target QPs are RC QPs, and a SEND carries its SRQ's number as
 * immediate data. A thread takes each message off its target QP and passes it,
 * over a unix socket, to the process that has the SRQ. There another thread
 * sends it to a real SRQ, over a QP that is connected to itself.
 *
 * It refuses all that mlx4 or mlx5 refuse, and also what they silently ignore.
 */
#ifndef XRC_LAYER_H
#define XRC_LAYER_H

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdbool.h>

#define REAL(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))
#define MAX_MESSAGE 4096

struct domain {
	struct ibv_xrcd public;
	/* Equal for all that have opened one file. */
	uint64_t key;
	struct ibv_pd *pd;
	atomic_int users;
};

struct parcel {
	uint64_t domain_key;
	uint32_t srq_num;
	uint32_t target_qp_num;
	uint8_t data[MAX_MESSAGE];
};

/* The provider's own. */
extern struct ibv_context_ops rxe_ops;

/* srq.c */
struct ibv_srq *layer_create_srq(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr);
int layer_get_srq_num(struct ibv_srq *srq, uint32_t *number);
bool layer_is_xrc_srq(struct ibv_srq *srq);
void layer_forward(const struct parcel *parcel, size_t length);
int layer_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wcs);

/* qp.c */
struct ibv_qp *layer_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
int layer_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int layer_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

#endif
