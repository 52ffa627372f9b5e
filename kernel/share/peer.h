/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_SHARE_PEER_H
#define ANNEX_SHARE_PEER_H

#include <rdma/ib_ushare.h>
#include <rdma/rdma_cm.h>

/* What rdma_cm has told of the far end. */
struct share_peer {
	struct ib_ushare_address local;
	struct ib_ushare_address remote;
	u8 responder_resources;
	u8 initiator_depth;
	u8 data_length;
	u8 data[IB_USHARE_MAX_DATA];
};

bool annex_share_address_is_valid(const struct ib_ushare_address *address);
void annex_share_note_peer(struct share_peer *peer, struct rdma_cm_id *cm,
			   const struct rdma_conn_param *param);

#endif
