// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Contexts and domains. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layer.h"

struct ibv_context_ops rxe_ops;

static struct ibv_xrcd *open_domain(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	static atomic_uint count;
	struct domain *domain;
	struct stat file;

	errno = EINVAL;
	if (attr->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS) ||
	    (attr->fd == -1 ? attr->oflags != O_CREAT : fstat(attr->fd, &file)))
		return NULL;

	domain = calloc(1, sizeof(*domain));
	domain->public.context = context;
	domain->key = attr->fd == -1 ? (uint64_t)getpid() << 32 | count++ : file.st_ino;
	domain->pd = ibv_alloc_pd(context);
	return &domain->public;
}

static int close_domain(struct ibv_xrcd *xrcd)
{
	struct domain *domain = (struct domain *)xrcd;

	/* A caller that gets EBUSY has leaked, and might not look. */
	if (domain->users || ibv_dealloc_pd(domain->pd))
		abort();
	free(domain);
	return 0;
}

static bool has_layer(struct ibv_context *context)
{
	return context->ops.poll_cq == layer_poll_cq;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = REAL(ibv_open_device)(device);
	struct ibv_port_attr port;
	struct verbs_context *extended;

	if (!context || device->transport_type != IBV_TRANSPORT_IB ||
	    ibv_query_port(context, 1, &port) || port.link_layer != IBV_LINK_LAYER_ETHERNET)
		return context;

	rxe_ops = context->ops;
	context->ops.poll_cq = layer_poll_cq;
	context->ops.post_send = layer_post_send;
	context->ops.post_recv = layer_post_recv;
	extended = verbs_get_ctx(context);
	extended->open_xrcd = open_domain;
	extended->close_xrcd = close_domain;
	extended->create_srq_ex = layer_create_srq;
	extended->get_srq_num = layer_get_srq_num;
	extended->create_qp_ex = layer_create_qp_ex;
	return context;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	int error = REAL(ibv_query_device)(context, attr);

	if (!error && has_layer(context))
		attr->device_cap_flags |= IBV_DEVICE_XRC;
	return error;
}
