// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Addresses, and what rdma_cm tells of the far end of a connection. */
#include "share/peer.h"

/* Returns whether @address is of a family that may be passed to rdma_cm. */
bool annex_share_address_is_valid(const struct ib_ushare_address *address)
{
	return address->family == AF_INET || address->family == AF_INET6;
}

static void note_address(struct ib_ushare_address *to, const struct sockaddr_storage *from)
{
	size_t size = offsetofend(struct sockaddr_in, sin_addr);

	if (from->ss_family == AF_INET6)
		size = sizeof(struct sockaddr_in6);
	memset(to, 0, sizeof(*to));
	memcpy(to, from, size);
}

/* Copies what an event of @cm tells into @peer. Call it from @cm's event handler. */
void annex_share_note_peer(struct share_peer *peer, struct rdma_cm_id *cm,
			   const struct rdma_conn_param *param)
{
	note_address(&peer->local, &cm->route.addr.src_addr);
	note_address(&peer->remote, &cm->route.addr.dst_addr);
	peer->responder_resources = param->responder_resources;
	peer->initiator_depth = param->initiator_depth;
	peer->data_length = param->private_data ? param->private_data_len : 0;
	if (peer->data_length)
		memcpy(peer->data, param->private_data, peer->data_length);
}
