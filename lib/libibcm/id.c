// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Devices and IDs. */
#include <stdlib.h>
#include <unistd.h>

#include "internal.h"

struct ib_cm_device *ib_cm_open_device(struct ibv_context *device_context)
{
	struct device *device = malloc(sizeof(*device));

	if (!device)
		return NULL;

	device->public = (struct ib_cm_device){ device_context, ibx_cm_open(device_context) };
	if (device->public.fd < 0) {
		free(device);
		return NULL;
	}
	pthread_mutex_init(&device->lock, NULL);
	pthread_cond_init(&device->acknowledged, NULL);
	return &device->public;
}

void ib_cm_close_device(struct ib_cm_device *device)
{
	close(device->fd);
	pthread_mutex_destroy(&device_of(device)->lock);
	pthread_cond_destroy(&device_of(device)->acknowledged);
	free(device);
}

int ib_cm_create_id(struct ib_cm_device *device, struct ib_cm_id **cm_id, void *context)
{
	struct id *id = calloc(1, sizeof(*id));
	struct ibx_cm_command create = { IBX_CM_CREATE, { device->fd, 0 }, (uintptr_t)id, NULL };

	if (!id || ibx_cm_submit(&create, 1) != 1) {
		free(id);
		return -1;
	}
	id->public = (struct ib_cm_id){ context, device, create.id.handle };
	*cm_id = &id->public;
	return 0;
}

int ib_cm_destroy_id(struct ib_cm_id *cm_id)
{
	struct device *device = device_of(cm_id->device);
	struct id *id = (struct id *)cm_id;
	int ret;

	pthread_mutex_lock(&device->lock);
	ret = ibx_cm_destroy_id(kernel_id(cm_id));
	while (!ret && id->open_events)
		pthread_cond_wait(&device->acknowledged, &device->lock);
	pthread_mutex_unlock(&device->lock);
	if (!ret)
		free(id);
	return ret;
}

int ib_cm_attr_id(struct ib_cm_id *cm_id, struct ib_cm_attr_param *param)
{
	struct ibx_cm_id_attr attr;

	if (!param)
		return fail(EINVAL);
	if (ibx_cm_query_id(kernel_id(cm_id), &attr, sizeof(attr)))
		return -1;

	*param = (struct ib_cm_attr_param){
		.service_id = htobe64(attr.service_id),
		.service_mask = UINT64_MAX,
		.local_id = htobe32(attr.local_comm_id),
		.remote_id = htobe32(attr.remote_comm_id),
	};
	return 0;
}

int ib_cm_listen(struct ib_cm_id *cm_id, __be64 service_id, __be64 service_mask)
{
	uint64_t wanted = be64toh(service_id);

	/* The kernel has always ignored the mask of an ID that it assigns. */
	if (service_mask && service_mask != UINT64_MAX && wanted != IBX_CM_ASSIGN_SERVICE_ID)
		return fail(EOPNOTSUPP);
	return ibx_cm_listen(kernel_id(cm_id), &wanted, 0);
}

int ib_cm_notify(struct ib_cm_id *cm_id, enum ibv_event_type event)
{
	return ibx_cm_notify(kernel_id(cm_id), event);
}

int ib_cm_init_qp_attr(struct ib_cm_id *cm_id, struct ibv_qp_attr *qp_attr, int *qp_attr_mask)
{
	return ibx_cm_init_qp_attr(kernel_id(cm_id), qp_attr, qp_attr_mask);
}
