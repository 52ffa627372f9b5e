/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_SHARE_LISTEN_H
#define ANNEX_SHARE_LISTEN_H

#include "share/member.h"
#include "share/peer.h"

struct share_request {
	struct share_object object;
	struct rdma_cm_id *cm;
	struct share_peer peer;
};

int annex_share_listen(struct annex_call *call);
int annex_share_take_request(struct annex_call *call);
struct share_request *annex_share_claim_request(struct share_group *group, u32 id);
void annex_share_reject_requests_of(struct share_member *member);

#endif
