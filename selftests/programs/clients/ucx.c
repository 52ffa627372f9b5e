// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A worker of UCX's protocol layer. The environment chooses the transports. */
#include <err.h>
#include <string.h>

#include <ucp/api/ucp.h>

#include "transport.h"

static const ucp_request_param_t defaults;
static ucp_context_h context;
static ucp_worker_h worker;
static ucp_mem_h bar_handle;
static ucp_ep_h owner;
static ucp_rkey_h owner_key;

static void check(ucs_status_t status, const char *what)
{
	if (status != UCS_OK)
		errx(1, "%s: %s", what, ucs_status_string(status));
}

static void complete(ucs_status_ptr_t request, const char *what)
{
	if (!UCS_PTR_IS_PTR(request)) {
		check(UCS_PTR_STATUS(request), what);
		return;
	}
	while (ucp_request_check_status(request) == UCS_INPROGRESS)
		ucp_worker_progress(worker);
	check(ucp_request_check_status(request), what);
	ucp_request_free(request);
}

void transport_open(void)
{
	ucp_params_t params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
				.features = UCP_FEATURE_RMA };
	ucp_worker_params_t worker_params = {};

	check(ucp_init(&params, NULL, &context), "ucp_init");
	check(ucp_worker_create(context, &worker_params, &worker), "ucp_worker_create");
}

void transport_close(void)
{
	if (owner) {
		ucp_rkey_destroy(owner_key);
		complete(ucp_ep_close_nbx(owner, &defaults), "ucp_ep_close_nbx");
	}
	if (bar_handle)
		check(ucp_mem_unmap(context, bar_handle), "ucp_mem_unmap");
	ucp_worker_destroy(worker);
	ucp_cleanup(context);
}

void transport_expose(void *bar, size_t size, struct target *target)
{
	ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
		.address = bar,
		.length = size,
	};
	size_t address_size, key_size;
	ucp_address_t *address;
	void *key;

	check(ucp_mem_map(context, &params, &bar_handle), "ucp_mem_map");
	check(ucp_rkey_pack(context, bar_handle, &key, &key_size), "ucp_rkey_pack");
	check(ucp_worker_get_address(worker, &address, &address_size), "ucp_worker_get_address");
	if (address_size > sizeof(target->address) || key_size > sizeof(target->key))
		errx(1, "the address or the key is too long");

	memcpy(target->address, address, address_size);
	memcpy(target->key, key, key_size);
	target->start = (uintptr_t)bar;
	ucp_worker_release_address(worker, address);
	ucp_rkey_buffer_release(key);
}

void transport_progress(void)
{
	ucp_worker_progress(worker);
}

void transport_connect(const struct target *target)
{
	ucp_ep_params_t params = { .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
				   .address = (const ucp_address_t *)target->address };

	check(ucp_ep_create(worker, &params, &owner), "ucp_ep_create");
	check(ucp_ep_rkey_unpack(owner, target->key, &owner_key), "ucp_ep_rkey_unpack");
}

void transport_write(void *from, uint64_t to, size_t size)
{
	complete(ucp_put_nbx(owner, from, size, to, owner_key, &defaults), "ucp_put_nbx");
	complete(ucp_ep_flush_nbx(owner, &defaults), "ucp_ep_flush_nbx");
}

void transport_read(void *to, uint64_t from, size_t size)
{
	complete(ucp_get_nbx(owner, to, size, from, owner_key, &defaults), "ucp_get_nbx");
}
