// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * cm: connections set up and torn down, through ucm and through librdmacm, on rxe.
 * Destroying an ID waits until its DREP has left, so both ways leave that to a round's end.
 */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/rdma_cma.h>

#include "selftests/rig/common/cm.h"
#include "selftests/bench/measure.h"

#define AT_ONCE 100
#define MANY 10000
/* A round varies by 5%, with the order in which the kernel's workers happen to run. */
#define ROUNDS 99

/* Made once: only the QPs are part of a connection. */
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static bool with_qps, one_by_one;

static struct ibv_qp_init_attr qp_template(void)
{
	return (struct ibv_qp_init_attr){
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC
	};
}

/* The CM refuses a number that a connection still has, and the device has none so high. */
static uint32_t made_up_qp_num(void)
{
	static uint32_t next = 0x400000;

	return next++;
}

static struct rdma_event_channel *channel;
static struct sockaddr_in server = { .sin_family = AF_INET };

static void stock_add_qp(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	struct ibv_qp_init_attr attr = qp_template();

	*param = (struct rdma_conn_param){ .qp_num = made_up_qp_num() };
	MUST(!with_qps || !rdma_create_qp(id, pd, &attr));
}

/* Returns the ID of an end that has come to stand, or is disconnected. Otherwise NULL. */
static struct rdma_cm_id *stock_step(void)
{
	struct rdma_conn_param param;
	enum rdma_cm_event_type type;
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	MUST(!rdma_get_cm_event(channel, &event));
	id = event->id;
	type = event->event;
	rdma_ack_cm_event(event);

	switch (type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		MUST(!rdma_resolve_route(id, 2000));
		return NULL;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		stock_add_qp(id, &param);
		MUST(!rdma_connect(id, &param));
		return NULL;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		stock_add_qp(id, &param);
		MUST(!rdma_accept(id, &param));
		return NULL;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		MUST(!rdma_establish(id));
		return id;
	case RDMA_CM_EVENT_DISCONNECTED:
		if (!id->context)
			rdma_disconnect(id);
		return id;
	default:
		MUST(type == RDMA_CM_EVENT_ESTABLISHED);
		return id;
	}
}

static void stock_settle(struct rdma_cm_id **settled)
{
	for (int count = 0; count < 2 * AT_ONCE;) {
		settled[count] = stock_step();
		if (settled[count])
			count++;
	}
}

static void stock_round(void)
{
	struct rdma_cm_id *ids[AT_ONCE], *settled[2 * AT_ONCE];

	for (int i = 0; i < AT_ONCE; i++) {
		MUST(!rdma_create_id(channel, &ids[i], ids, RDMA_PS_TCP));
		MUST(!rdma_resolve_addr(ids[i], NULL, (struct sockaddr *)&server, 2000));
	}
	stock_settle(settled);
	for (int i = 0; i < AT_ONCE; i++)
		MUST(!rdma_disconnect(ids[i]));
	stock_settle(settled);
	for (int i = 0; i < 2 * AT_ONCE; i++) {
		if (settled[i]->qp)
			rdma_destroy_qp(settled[i]);
		MUST(!rdma_destroy_id(settled[i]));
	}
}

static void stock_listen(void)
{
	struct rdma_cm_id *listener;

	channel = rdma_create_event_channel();
	MUST(channel && inet_pton(AF_INET, machine("RXE_ADDRESS"), &server.sin_addr) == 1);
	MUST(!rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP));
	MUST(!rdma_bind_addr(listener, (struct sockaddr *)&server) && !rdma_listen(listener, 1024));
	server.sin_port = rdma_get_src_port(listener);
	pd = ibv_alloc_pd(listener->verbs);
	cq = ibv_create_cq(listener->verbs, 16, NULL, NULL, 0);
	MUST(pd && cq);
}

struct end {
	struct ibx_cm_id id;
	struct ibx_cm_message message;
	struct ibv_qp *qp;
};

static struct ibx_cm_id listener;
static struct ibx_cm_message req = { .service_id = IBX_CM_ASSIGN_SERVICE_ID };
/* Clients, and then their servers. A REQ carries its client's index. */
static struct end ends[2 * AT_ONCE];
static uint8_t indices[AT_ONCE];

static void start_end(struct end *end)
{
	struct ibv_qp_init_attr attr = qp_template();

	end->qp = with_qps ? ibv_create_qp(pd, &attr) : NULL;
	MUST(end->qp || !with_qps);
	ibx_cm_init_terms(&end->message.terms, end->qp);
	if (!end->qp)
		end->message.terms.qp_num = made_up_qp_num();
}

static void end_end(struct end *end)
{
	struct ibv_qp_attr error = { .qp_state = IBV_QPS_ERR };

	/* rdma_disconnect() takes this step too. */
	MUST(!end->qp ||
	     (!ibv_modify_qp(end->qp, &error, IBV_QP_STATE) && !ibv_destroy_qp(end->qp)));
}

/* Adds its commands at *@next. Returns 1 if an end has come to stand, or is disconnected. */
static int ucm_answer(const struct ibx_cm_event *event, struct ibx_cm_command **next)
{
	struct end *end = &ends[event->user_data];

	switch (event->type) {
	case IBX_CM_REQ_RECEIVED:
		end = &ends[AT_ONCE + event->data[0]];
		start_end(end);
		MUST(!ibx_cm_set_user_data(event->id, end - ends));
		MUST(!end->qp || !ibx_cm_ready_qp(event->id, end->qp, &end->message.terms));
		*(*next)++ = (struct ibx_cm_command){ IBX_CM_REP, event->id, 0, &end->message };
		return 0;
	case IBX_CM_REP_RECEIVED:
		MUST(!end->qp || !ibx_cm_ready_qp(event->id, end->qp, &end->message.terms));
		*(*next)++ = (struct ibx_cm_command){ IBX_CM_RTU, event->id, 0, NULL };
		return 1;
	case IBX_CM_DREQ_RECEIVED:
		*(*next)++ = (struct ibx_cm_command){ IBX_CM_DREP, event->id, 0, NULL };
		end->id = event->id;
		return 1;
	case IBX_CM_DREP_RECEIVED:
		end->id = event->id;
		return 1;
	default:
		MUST(event->type == IBX_CM_RTU_RECEIVED || event->type == IBX_CM_TIMEWAIT_EXIT);
		return event->type == IBX_CM_RTU_RECEIVED;
	}
}

static void submit(struct ibx_cm_command *commands, int count)
{
	if (!one_by_one) {
		MUST(ibx_cm_submit(commands, count) == count);
		return;
	}
	for (struct ibx_cm_command *each = commands; each < commands + count; each++) {
		if (each->op == IBX_CM_CREATE)
			MUST(!ibx_cm_create_id(pd->context, each->user_data, &each->id));
		else if (each->op == IBX_CM_DESTROY)
			MUST(!ibx_cm_destroy_id(each->id));
		else
			MUST(!ibx_cm_send(each->id, each->op, each->message));
	}
}

static void ucm_settle(void)
{
	static struct ibx_cm_event events[2 * AT_ONCE];
	struct ibx_cm_command commands[2 * AT_ONCE];

	for (int done = 0; done < 2 * AT_ONCE;) {
		int count =
			ibx_cm_get_events(listener.fd, events, one_by_one ? 1 : 2 * AT_ONCE, -1);
		struct ibx_cm_command *next = commands;

		MUST(count > 0);
		for (int i = 0; i < count; i++)
			done += ucm_answer(&events[i], &next);
		submit(commands, next - commands);
	}
}

static void ucm_connect(struct ibx_cm_command *commands)
{
	union ibv_gid peer = req.path.dgid;

	MUST(!ibx_cm_find_path(pd->context, 0, NULL, &peer, &req.path));
	for (int i = 0; i < AT_ONCE; i++)
		commands[i] = (struct ibx_cm_command){ IBX_CM_CREATE, listener, i, NULL };
	submit(commands, AT_ONCE);
	for (int i = 0; i < AT_ONCE; i++) {
		indices[i] = i;
		ends[i].message = req;
		ends[i].message.data = &indices[i];
		ends[i].message.data_length = 1;
		start_end(&ends[i]);
		commands[i].op = IBX_CM_REQ;
		commands[i].message = &ends[i].message;
	}
	submit(commands, AT_ONCE);
	ucm_settle();
}

static void ucm_round(void)
{
	struct ibx_cm_command commands[2 * AT_ONCE];

	ucm_connect(commands);
	for (int i = 0; i < AT_ONCE; i++)
		commands[i] = (struct ibx_cm_command){ IBX_CM_DREQ, commands[i].id, 0, NULL };
	submit(commands, AT_ONCE);
	ucm_settle();
	for (int i = 0; i < 2 * AT_ONCE; i++) {
		end_end(&ends[i]);
		commands[i] = (struct ibx_cm_command){ IBX_CM_DESTROY, ends[i].id, 0, NULL };
	}
	submit(commands, 2 * AT_ONCE);
}

/* Microseconds for one connection. */
static double cost(void (*round)(void))
{
	double samples[ROUNDS];

	for (int i = 0; i < ROUNDS; i++) {
		double start = now();

		round();
		samples[i] = (now() - start) / AT_ONCE;
	}
	return median(samples, ROUNDS);
}

static double cost_beside(int more_connections)
{
	struct ibx_cm_command commands[AT_ONCE];

	for (int i = 0; i < more_connections; i += AT_ONCE)
		ucm_connect(commands);
	return cost(ucm_round);
}

int main(void)
{
	const char *device = machine("RXE");
	double stock, batched, few;

	stock_listen();
	req.path.dgid = gid_of_address(machine("RXE_ADDRESS"));
	MUST(!ibx_cm_create_id(pd->context, 0, &listener));
	MUST(!ibx_cm_listen(listener, &req.service_id, 0));

	/* The lower goal for the same figure guards what has been reached. */
	stock = 1e6 / cost(stock_round);
	batched = 1e6 / cost(ucm_round);
	report(device, "connections, CM alone: ucm / librdmacm", batched, stock, "/s", AT_LEAST,
	       1.3);
	report(device, "connections, in batches: ucm / librdmacm", batched, stock, "/s", AT_LEAST,
	       2);
	one_by_one = true;
	report(device, "connections, no batches: ucm / librdmacm", 1e6 / cost(ucm_round),
	       1e6 / cost(stock_round), "/s", AT_LEAST, 1.5);
	one_by_one = false;
	with_qps = true;
	report(device, "connections with QPs: ucm / librdmacm", 1e6 / cost(ucm_round),
	       1e6 / cost(stock_round), "/s", AT_LEAST, 1);
	with_qps = false;
	few = cost_beside(MANY / 10);
	report(device, "cost of a connection: beside 10,000 / beside 1,000",
	       cost_beside(MANY - MANY / 10), few, "us", AT_MOST, 1.1);
	return 0;
}
