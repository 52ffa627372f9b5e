// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One member: every operation, every kind of MR, and both ways to connect. */
#include <kselftest_harness.h>
#include <poll.h>

#include "selftests/rig/common/cm.h"
#include "selftests/rig/common/rig.h"
#include "selftests/rig/common/share.h"

FIXTURE(verbs)
{
	struct shared shared;
};

ON_BOTH_DRIVERS(verbs);

FIXTURE_SETUP(verbs)
{
	become_user(!strcmp(variant->driver, "SIW"));
	shared_open(&self->shared, variant->driver);
}

FIXTURE_TEARDOWN(verbs)
{
	ibx_leave_group(self->shared.group);
}

CASE(verbs, send_receive_write_and_read_with_scatter_lists)
{
	struct shared *s = &self->shared;
	struct ibx_sge pieces[] = { { 9000, 100, s->mr }, { 0, 0, s->mr }, { 3, 5000, s->mr } };
	struct ibx_send_wr send = { .wr_id = ~0ULL,
				    .sg_list = pieces,
				    .num_sge = 3,
				    .opcode = IBV_WR_SEND,
				    .send_flags = IBV_SEND_SIGNALED };
	struct ibx_recv_wr recv = { .wr_id = 42, .sg_list = pieces, .num_sge = 3 };
	struct ibx_object mr = object_of(s->group, s->mr);
	struct ibx_wc wc;

	random_bytes(s->bytes, SHARE_SIZE);
	far_receive(&s->far, 0, 6000);
	ASSERT_EQ(0, ibx_group_post_send(s->group, s->qp, &send, NULL));
	wc = shared_complete(s);
	EXPECT_TRUE(wc.wr_id == ~0ULL && !wc.status && wc.opcode == IBV_WC_SEND);
	EXPECT_EQ((uint32_t)s->qp, wc.qp);
	EXPECT_EQ(ibx_group_member_id(s->group), wc.member);
	EXPECT_EQ(5100, far_complete(&s->far).byte_len);
	EXPECT_EQ(0, memcmp(s->far.bytes, s->bytes + 9000, 100) |
			     memcmp(s->far.bytes + 100, s->bytes + 3, 5000));

	random_bytes(s->far.bytes, SHARE_SIZE);
	ASSERT_EQ(0, ibx_group_post_recv(s->group, s->qp, &recv, NULL));
	far_post(&s->far, IBV_WR_SEND, 0, 5100, 0, 0);
	wc = shared_complete(s);
	EXPECT_TRUE(wc.wr_id == 42 && !wc.status && wc.opcode == IBV_WC_RECV &&
		    wc.byte_len == 5100);
	EXPECT_EQ(0, memcmp(s->far.bytes, s->bytes + 9000, 100) |
			     memcmp(s->far.bytes + 100, s->bytes + 3, 5000));
	EXPECT_EQ(0, far_complete(&s->far).status);

	ASSERT_EQ(0, shared_post(s, IBV_WR_RDMA_READ, (struct ibx_sge){ 20001, 70000, s->mr },
				 IBV_SEND_SIGNALED));
	EXPECT_EQ(IBV_WC_RDMA_READ, shared_complete(s).opcode);
	EXPECT_EQ(0, memcmp(s->far.bytes + 20001, s->bytes + 20001, 70000));
	shared_check_write(s);

	far_post(&s->far, IBV_WR_RDMA_READ, 100000, 3000, mr.base + 200000, mr.rkey);
	EXPECT_EQ(0, far_complete(&s->far).status);
	EXPECT_EQ(0, memcmp(s->far.bytes + 100000, s->bytes + 200000, 3000));
}

CASE(verbs, immediates_and_atomics_where_the_device_has_them)
{
	struct shared *s = &self->shared;
	struct ibx_sge sge = { 0, 8, s->mr };
	struct ibx_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
				  .send_flags = IBV_SEND_SIGNALED,
				  .imm_data = 0x1234,
				  .remote_addr = (uintptr_t)s->far.bytes,
				  .rkey = s->far.mr->rkey };
	struct ibv_send_wr *bad, immediate = { .opcode = IBV_WR_SEND_WITH_IMM, .imm_data = 0x77 };
	uint64_t *ours = (uint64_t *)s->bytes, *theirs = (uint64_t *)s->far.bytes;
	struct ibx_sharing_attr attr;
	struct ibx_wc wc;

	ASSERT_EQ(0, ibx_query_sharing(s->context, &attr, sizeof(attr)));
	ASSERT_EQ(s->is_rxe, !!(attr.caps & IBX_SHARING_ATOMIC));
	if (!s->is_rxe) {
		EXPECT_EQ(EOPNOTSUPP, shared_post(s, IBV_WR_SEND_WITH_IMM, sge, 0));
		EXPECT_EQ(EOPNOTSUPP, shared_post(s, IBV_WR_ATOMIC_FETCH_AND_ADD, sge, 0));
		EXPECT_EQ(EOPNOTSUPP, shared_post(s, IBV_WR_RDMA_READ, sge, IBV_SEND_FENCE));
		shared_check_write(s);
		return;
	}

	*ours = 40;
	far_receive(&s->far, 0, 8);
	ASSERT_EQ(0, ibx_group_post_send(s->group, s->qp, &wr, NULL));
	EXPECT_EQ(0x1234, far_complete(&s->far).imm_data);
	EXPECT_EQ(0, shared_complete(s).status);

	wr.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
	wr.compare_add = 2;
	ASSERT_EQ(0, ibx_group_post_send(s->group, s->qp, &wr, NULL));
	EXPECT_EQ(IBV_WC_FETCH_ADD, shared_complete(s).opcode);
	wr.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
	wr.compare_add = 42;
	wr.swap = 7;
	ASSERT_EQ(0, ibx_group_post_send(s->group, s->qp, &wr, NULL));
	EXPECT_EQ(IBV_WC_COMP_SWAP, shared_complete(s).opcode);
	EXPECT_TRUE(*ours == 42 && *theirs == 7);
	wr.remote_addr++;
	EXPECT_EQ(EINVAL, ERROR_OF(ibx_group_post_send(s->group, s->qp, &wr, NULL)));

	ASSERT_EQ(0, shared_receive(s, s->qp, sge));
	ASSERT_EQ(0, ibv_post_send(s->far.id->qp, &immediate, &bad));
	wc = shared_complete(s);
	EXPECT_TRUE(wc.wc_flags == IBV_WC_WITH_IMM && wc.imm_data == 0x77);
}

CASE(verbs, a_full_queue_says_how_much_was_posted)
{
	struct shared *s = &self->shared;
	int cq = ibx_group_create_cq(s->group, 150, 0);
	struct ibx_qp_init_attr attr = { cq, cq, 0, 1, 100, 1 };
	int first = ibx_group_create_qp(s->group, &attr, 0),
	    second = ibx_group_create_qp(s->group, &attr, 0);
	struct ibx_sge sge = { 0, 8, s->mr };
	struct ibx_recv_wr wrs[120], *bad;
	struct ibx_wc wcs[200];

	for (int i = 0; i < 120; i++)
		wrs[i] = (struct ibx_recv_wr){ i, i < 119 ? &wrs[i + 1] : NULL, &sge, 1 };
	EXPECT_EQ(ENOMEM, ERROR_OF(ibx_group_post_recv(s->group, first, wrs, &bad)));
	EXPECT_EQ(100, bad - wrs);
	EXPECT_EQ(ENOSPC, ERROR_OF(ibx_group_post_recv(s->group, second, wrs, &bad)));
	EXPECT_EQ(50, bad - wrs);

	/* Exactly those come back, in order, when their QP is destroyed. */
	EXPECT_EQ(EBUSY, ERROR_OF(ibx_group_destroy(s->group, cq)));
	ASSERT_EQ(0, ibx_group_destroy(s->group, first));
	ASSERT_EQ(100, ibx_group_poll_cq(s->group, cq, 200, wcs));
	for (unsigned int i = 0; i < 100; i++)
		ASSERT_TRUE(wcs[i].wr_id == i && wcs[i].status == IBV_WC_WR_FLUSH_ERR &&
			    wcs[i].qp == (uint32_t)first);
}

CASE(verbs, unsignalled_work_gives_its_room_back_and_wakes_nobody)
{
	struct shared *s = &self->shared;
	struct pollfd wake = { .fd = ibx_group_wait_fd(s->group, s->cq), .events = POLLIN };

	for (int i = 0; i < 3 * SHARE_DEPTH; i++)
		AWAIT(!shared_post(s, IBV_WR_RDMA_WRITE, (struct ibx_sge){ 0, 8, s->mr }, 0));
	EXPECT_EQ(0, poll(&wake, 1, 200));
	AWAIT(!shared_post(s, IBV_WR_RDMA_WRITE, (struct ibx_sge){ 0, 8, s->mr },
			   IBV_SEND_SIGNALED));
	EXPECT_EQ(1, poll(&wake, 1, 60000));
	EXPECT_EQ(1, poll(&wake, 1, 0));
	EXPECT_EQ(0, shared_complete(s).status);

	ASSERT_EQ(0, ibx_group_destroy(s->group, s->qp) | ibx_group_destroy(s->group, s->cq));
	EXPECT_TRUE(poll(&wake, 1, 0) == 1 && wake.revents == POLLHUP);
}

CASE(verbs, an_srq_serves_several_qps)
{
	struct shared *s = &self->shared;
	int srq = ibx_group_create_srq(s->group, s->cq, 8, 1, 0);
	struct ibx_wc wc;

	for (int i = 0; i < 3; i++)
		ASSERT_EQ(0, shared_receive(s, srq, (struct ibx_sge){ i * 100, 100, s->mr }));
	for (unsigned int i = 0; i < 2; i++) {
		int qp = shared_new_qp(s, srq);

		shared_connect(s, qp);
		EXPECT_EQ(EINVAL, shared_receive(s, qp, (struct ibx_sge){ 0, 100, s->mr }));
		random_bytes(s->far.bytes, 100);
		far_post(&s->far, IBV_WR_SEND, 0, 100, 0, 0);
		far_complete(&s->far);
		AWAIT(!memcmp(s->bytes + i * 100, s->far.bytes, 100));
		far_hang_up(s->far.id);

		/* The completion outlives its QP. */
		EXPECT_EQ(EBUSY, ERROR_OF(ibx_group_destroy(s->group, srq)));
		ASSERT_EQ(0, ibx_group_destroy(s->group, qp));
		wc = shared_complete(s);
		EXPECT_TRUE(!wc.status && wc.qp == (uint32_t)qp && wc.wr_id == i * 100);
	}
	ASSERT_EQ(0, ibx_group_destroy(s->group, srq));
	wc = shared_complete(s);
	EXPECT_TRUE(wc.status == IBV_WC_WR_FLUSH_ERR && wc.qp == (uint32_t)srq && wc.wr_id == 200);
}

CASE(verbs, listen_accept_reject_and_disconnect)
{
	struct shared *s = &self->shared;
	struct sockaddr_in any = { .sin_family = AF_INET };
	int listener = ibx_group_listen(s->group, (struct sockaddr *)&any, 4, 0), request;
	uint16_t port = object_of(s->group, listener).port;
	struct ibx_peer_info peer;

	ASSERT_EQ(0, ibx_group_query_peer(s->group, s->qp, &peer));
	EXPECT_STREQ("pong", (char *)peer.data);
	EXPECT_EQ(s->far.address.sin_port, ((struct sockaddr_in *)&peer.remote)->sin_port);
	ASSERT_EQ(0, ibx_group_disconnect(s->group, s->qp));
	far_expect(&s->far, RDMA_CM_EVENT_DISCONNECTED);
	far_hang_up(s->far.id);
	EXPECT_EQ(ENOTCONN, shared_post(s, IBV_WR_SEND, (struct ibx_sge){ 0, 8, s->mr }, 0));
	EXPECT_EQ((uint32_t)s->qp, expect_event(s->group, IBX_GROUP_CLOSED).id);

	EXPECT_EQ(ETIMEDOUT, ERROR_OF(ibx_group_get_request(s->group, listener, 10)));
	far_connect(&s->far, port, NULL);
	ASSERT_EQ(0, ibx_group_destroy(s->group, ibx_group_get_request(s->group, listener, 60000)));
	far_expect(&s->far, RDMA_CM_EVENT_REJECTED);

	far_connect(&s->far, port, "knock");
	request = ibx_group_get_request(s->group, listener, 60000);
	ASSERT_EQ(0, ibx_group_query_peer(s->group, request, &peer));
	EXPECT_STREQ("knock", (char *)peer.data);
	EXPECT_EQ(EISCONN, ERROR_OF(ibx_group_accept(s->group, request, s->qp, NULL, 0)));
	s->qp = shared_new_qp(s, 0);
	EXPECT_EQ(EMSGSIZE, ERROR_OF(ibx_group_accept(s->group, request, s->qp, s->bytes,
						      s->is_rxe ? 197 : 256)));
	ASSERT_EQ(0, shared_receive(s, s->qp, (struct ibx_sge){ 0, 8, s->mr }));
	ASSERT_EQ(0, ibx_group_accept(s->group, request, s->qp, "enter", 6));
	EXPECT_STREQ("enter", far_expect(&s->far, RDMA_CM_EVENT_ESTABLISHED));
	EXPECT_EQ((uint32_t)s->qp, expect_event(s->group, IBX_GROUP_CONNECTED).id);
	shared_check_write(s);

	far_hang_up(s->far.id);
	EXPECT_EQ((uint32_t)s->qp, expect_event(s->group, IBX_GROUP_CLOSED).id);
	EXPECT_EQ(IBV_WC_WR_FLUSH_ERR, shared_complete(s).status);
}

CASE(verbs, connections_that_fail)
{
	struct shared *s = &self->shared;
	struct sockaddr_in nobody = s->far.address, other = { .sin_family = AF_INET };
	int qp = shared_new_qp(s, 0);

	memcpy(&other.sin_addr,
	       gid_of_address(machine(s->is_rxe ? "SIW_ADDRESS" : "RXE_ADDRESS")).raw + 12, 4);
	EXPECT_EQ(EXDEV, ERROR_OF(ibx_group_connect(s->group, qp, NULL, (struct sockaddr *)&other,
						    NULL, 0)));
	EXPECT_EQ(EXDEV, ERROR_OF(ibx_group_listen(s->group, (struct sockaddr *)&other, 1, 0)));
	EXPECT_EQ(EAFNOSUPPORT, ERROR_OF(ibx_group_connect(s->group, qp, NULL, NULL, NULL, 0)));
	EXPECT_EQ(IBX_OBJECT_IDLE, object_of(s->group, qp).state);

	nobody.sin_port = htons(9);
	EXPECT_EQ(
		ECONNREFUSED,
		ERROR_OF(
			ibx_group_connect(s->group, qp, NULL, (struct sockaddr *)&nobody, NULL, 0) ?:
				ibx_group_await_qp(s->group, qp, 60000)));
	EXPECT_EQ(IBX_OBJECT_CLOSED, object_of(s->group, qp).state);
}

CASE(verbs, by_the_attributes_from_ucm)
{
	struct shared *s = &self->shared;
	struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };
	static struct cm_qp far;
	struct cm_link link;

	s->qp = shared_new_qp(s, 0);
	ASSERT_EQ(s->is_rxe ? EINVAL : EOPNOTSUPP,
		  ERROR_OF(ibx_group_modify_qp(s->group, s->qp, &reset, IBV_QP_STATE)));
	if (!s->is_rxe)
		return;

	cm_link_open_rxe(&link);
	link.req.path.packet_life_time = 18;
	cm_qp_create(&far, link.server_context, IBV_QPT_RC);
	ibx_cm_init_terms(&link.rep.terms, far.qp);
	link.req.terms.qp_num = object_of(s->group, s->qp).qp_num;
	EXPECT_EQ(EPERM, ERROR_OF(ibx_cm_send(link.client, IBX_CM_REQ, &link.req)));
	link.req.owner_fd = ibx_group_fd(ibx_create_group(s->context));
	EXPECT_EQ(EPERM, ERROR_OF(ibx_cm_send(link.client, IBX_CM_REQ, &link.req)));
	link.req.owner_fd = ibx_group_fd(s->group);
	cm_reply(&link);
	ASSERT_EQ(0, ibx_cm_ready_qp(link.server, far.qp, &link.rep.terms));
	ASSERT_EQ(0, ibx_group_ready_qp(s->group, s->qp, link.client, &link.req.terms));
	ASSERT_EQ(0, ibx_group_await_qp(s->group, s->qp, 0));

	random_bytes(s->bytes, 3000);
	cm_qp_receive(&far);
	ASSERT_EQ(0, shared_post(s, IBV_WR_SEND, (struct ibx_sge){ 0, 3000, s->mr }, 0));
	cm_qp_complete(&far);
	EXPECT_EQ(0, memcmp(far.buffer, s->bytes, 3000));
}

CASE(verbs, private_memory_outlives_its_process)
{
	struct shared *s = &self->shared;
	struct ibx_object object = {};
	int pid = fork();

	if (!pid) {
		char text[] = "from a member that is gone";

		_exit(ibx_group_reg_mr(ibx_join_group(ibx_group_fd(s->group)), text, sizeof(text),
				       0, 'p') < 0);
	}
	ASSERT_EQ(0, child_status(pid));
	while (object.tag != 'p')
		ASSERT_EQ(0, ibx_group_next(s->group, object.id, &object, sizeof(object)));
	EXPECT_EQ(object.creator, expect_event(s->group, IBX_GROUP_LEFT).id);
	EXPECT_EQ(EINVAL, NULL_ERROR_OF(ibx_group_map_buffer(s->group, object.id, NULL)));

	/* A byte at a time, since siw 7.3.4 garbles short messages that cross a page. */
	for (uint64_t i = 0; i < object.length; i++)
		ASSERT_EQ(0, shared_post(s, IBV_WR_RDMA_WRITE, (struct ibx_sge){ i, 1, object.id },
					 0));
	AWAIT(!strcmp((char *)s->far.bytes, "from a member that is gone"));
}

CASE(verbs, io_memory_is_revoked_with_its_mapping)
{
	struct shared *s = &self->shared;
	struct memory bar = map_bar("SPARE", 0, 16 * PAGE);
	int id = ibx_group_reg_mr(s->group, bar.addr + 5, 10000, ACCESS_RW, 0);
	struct ibx_object mr;
	uint8_t before[10000];

	need_pages_for_bars(s->context);
	mr = object_of(s->group, id);
	EXPECT_EQ(IBX_MR_IO, mr.mr_kind);
	random_bytes(s->far.bytes, 10000);
	memcpy(before, s->far.bytes, sizeof(before));
	ASSERT_EQ(0, shared_post(s, IBV_WR_RDMA_READ, (struct ibx_sge){ 0, 10000, id },
				 IBV_SEND_SIGNALED));
	EXPECT_EQ(0, shared_complete(s).status);
	EXPECT_TRUE(backing_holds(&bar, 5, before, sizeof(before)));

	ASSERT_EQ(0, shared_receive(s, s->qp, (struct ibx_sge){ 0, 10000, id }));
	ASSERT_EQ(0, munmap(bar.addr, bar.size));
	EXPECT_EQ((uint32_t)id, expect_event(s->group, IBX_GROUP_CLOSED).id);
	EXPECT_EQ(ESTALE, shared_receive(s, s->qp, (struct ibx_sge){ 0, 1, id }));
	random_bytes(s->far.bytes, 10000);
	far_post(&s->far, IBV_WR_SEND, 0, 10000, 0, 0);
	EXPECT_NE(0, shared_complete(s).status);
	EXPECT_TRUE(backing_holds(&bar, 5, before, sizeof(before)));
	EXPECT_EQ(0, ibx_group_destroy(s->group, id));
}

TEST_HARNESS_MAIN
