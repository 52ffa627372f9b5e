// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One file plays both ends, and answers each event that it reads. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rdma/ib_ucm.h>

#include "fuzz.h"
#include "selftests/rig/common/fabric.h"

#define MAX_EVENTS 12

struct play {
	struct fuzzer *fuzzer;
	int fd;
	struct ibv_qp *qps[2];
	struct ib_ucm_message message;
};

static void send_message(struct play *play, unsigned long number, uint32_t id, uint32_t code)
{
	struct ib_ucm_message message = play->message;

	message.id = id;
	message.code = code;
	message.data_length = number == IB_UCM_SEND_MRA ? 0 : below(play->fuzzer, 93);
	message.flags = number == IB_UCM_SEND_MRA ? IB_UCM_MRA_DELAY : 0;
	message.info_length = number == IB_UCM_SEND_REJ ? below(play->fuzzer, IB_UCM_MAX_INFO) : 0;
	message.terms.qp_num = play->qps[number != IB_UCM_SEND_REQ]->qp_num;
	ATTEMPT(play->fuzzer, play->fd, number, &message);
}

static uint32_t id_command(struct play *play, unsigned long number, uint32_t id)
{
	struct ib_ucm_id args = { .id = id };

	ATTEMPT(play->fuzzer, play->fd, number, &args);
	return args.id;
}

static void inspect(struct play *play, uint32_t id)
{
	struct ib_ucm_qp_attr attr = { .id = id,
				       .qp_state = IBV_QPS_INIT + below(play->fuzzer, 3) };
	struct ib_ucm_command *command = (void *)(play->fuzzer->arena + PAGE);
	struct ib_ucm_query_id query = { .size = sizeof(query), .id = id };
	struct ib_ucm_batch batch = { .items = POINTER(command), .count = 1 };

	*command = (struct ib_ucm_command){ IB_UCM_QUERY_ID, 0, POINTER(command + 1) };
	memcpy(command + 1, &query, sizeof(query));
	if (!play->fuzzer->gentle)
		damage(play->fuzzer, command, sizeof(*command) + sizeof(query));
	ATTEMPT(play->fuzzer, play->fd, IB_UCM_SUBMIT, &batch);
	ATTEMPT(play->fuzzer, play->fd, IB_UCM_QUERY_ID, &query);
	ATTEMPT(play->fuzzer, play->fd, IB_UCM_QP_ATTR, &attr);
	id_command(play, IB_UCM_SET_USER_DATA, id);
}

static void answer(struct play *play, const struct ib_ucm_event *event)
{
	if (!below(play->fuzzer, 3))
		inspect(play, event->id);
	if (!below(play->fuzzer, 4))
		send_message(play, IB_UCM_SEND_MRA, event->id, 10);
	if (!below(play->fuzzer, 8))
		send_message(play, IB_UCM_SEND_REJ, event->id, 28);

	switch (event->type) {
	case IB_UCM_REQ_RECEIVED:
		send_message(play, IB_UCM_SEND_REP, event->id, 0);
		if (!below(play->fuzzer, 4))
			id_command(play, IB_UCM_NOTIFY_ESTABLISHED, event->id);
		break;
	case IB_UCM_REP_RECEIVED:
		send_message(play, IB_UCM_SEND_RTU, event->id, 0);
		break;
	case IB_UCM_RTU_RECEIVED:
		send_message(play, IB_UCM_SEND_DREQ, event->id, 0);
		break;
	case IB_UCM_DREQ_RECEIVED:
		send_message(play, IB_UCM_SEND_DREP, event->id, 0);
		break;
	case IB_UCM_SIDR_REQ_RECEIVED:
		send_message(play, IB_UCM_SEND_SIDR_REP, event->id, below(play->fuzzer, 3));
		break;
	default:
		id_command(play, IB_UCM_DESTROY_ID, event->id);
	}
}

/* A path to the port itself. Only on rxe has the caller any QPs. */
static bool find_path(struct play *play)
{
	const struct fuzz_device *rxe = &play->fuzzer->world->devices[0];
	struct ib_ucm_query_device query = {};
	struct ib_ucm_find_path find = { .path.dgid = { [10] = 0xff, 0xff } };
	union ibv_gid gid = gid_of_hca(1);

	ATTEMPT(play->fuzzer, play->fd, IB_UCM_QUERY_DEVICE, &query);
	if (query.out_device_index == rxe->index)
		memcpy(find.path.dgid + 12, &rxe->address.sin_addr, 4);
	else if (!below(play->fuzzer, 4))
		memcpy(find.path.dgid, &gid, sizeof(gid));
	else
		return false;
	ATTEMPT(play->fuzzer, play->fd, IB_UCM_FIND_PATH, &find);
	play->message.path = find.path;
	return true;
}

static void converse(struct play *play)
{
	struct fuzzer *fuzzer = play->fuzzer;
	struct ib_ucm_listen listen = { .id = id_command(play, IB_UCM_CREATE_ID, 0),
					.service_id = IB_UCM_ASSIGN_SERVICE_ID };
	struct ib_ucm_batch rest = { .items = POINTER(fuzzer->arena), .count = 4 };
	struct ib_ucm_event event;

	ATTEMPT(fuzzer, play->fd, IB_UCM_LISTEN, &listen);
	play->message.service_id = listen.service_id;
	if (below(fuzzer, 4))
		send_message(play, IB_UCM_SEND_REQ, id_command(play, IB_UCM_CREATE_ID, 0), 0);
	else
		send_message(play, IB_UCM_SEND_SIDR_REQ, id_command(play, IB_UCM_CREATE_ID, 0),
			     500);
	for (uint32_t left = below(fuzzer, MAX_EVENTS);
	     left && attempt_read(fuzzer, play->fd, &event, sizeof(event), 30) > 0; left--)
		answer(play, &event);
	ATTEMPT(fuzzer, play->fd, IB_UCM_TAKE_EVENTS, &rest);
}

void play_cm(struct fuzzer *fuzzer)
{
	struct ibv_pd *pd = fuzzer->world->devices[0].pd;
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct play play = { .fuzzer = fuzzer };
	char path[64];

	play.message = (struct ib_ucm_message){
		.data = POINTER(fuzzer->arena),
		.info = POINTER(fuzzer->arena),
		.terms = { .qp_type = IBV_QPT_RC,
			   .local_cm_response_timeout = 17,
			   .remote_cm_response_timeout = 17,
			   .max_cm_retries = 1 },
	};
	for (uint32_t first = below(fuzzer, 8), i = 0; i < 8; i++) {
		snprintf(path, sizeof(path), IB_UCM_NODE_PREFIX "%u", (first + i) % 8);
		play.fd = open(path, O_RDWR | O_NONBLOCK);
		if (play.fd >= 0 && find_path(&play))
			break;
		close(play.fd);
		play.fd = -1;
	}
	if (play.fd < 0)
		return;

	attr.send_cq = ibv_create_cq(pd->context, 4, NULL, NULL, 0);
	attr.recv_cq = attr.send_cq;
	for (int i = 0; i < 2 && attr.send_cq; i++)
		play.qps[i] = ibv_create_qp(pd, &attr);
	CHECK(play.qps[0] && play.qps[1]);
	converse(&play);
	close(play.fd);
	CHECK(!ibv_destroy_qp(play.qps[0]) && !ibv_destroy_qp(play.qps[1]) &&
	      !ibv_destroy_cq(attr.send_cq));
}
