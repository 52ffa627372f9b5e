// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The rules that every command follows, checked without the library. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <sys/ioctl.h>

#include <rdma/ib_annex.h>

#include "selftests/rig/common/command.h"
#include "selftests/rig/common/rig.h"

static const struct command {
	unsigned long number;
	uint32_t size;
} commands[] = {
	{ IB_ANNEX_PROBE_RANGE, sizeof(struct ib_annex_probe_range) },
	{ IB_ANNEX_REG_MR, sizeof(struct ib_annex_reg_mr) },
	{ IB_ANNEX_DESTROY_REGION, sizeof(struct ib_annex_destroy_region) },
	{ IB_ANNEX_QUERY_REGION, sizeof(struct ib_annex_query_region) },
	{ IB_ANNEX_EXPORT_DMABUF, sizeof(struct ib_annex_export_dmabuf) },
	{ IB_ANNEX_OFFER_REGION, sizeof(struct ib_annex_offer_region) },
	{ IB_ANNEX_NEXT_REGION, sizeof(struct ib_annex_next_region) },
};

FIXTURE(raw)
{
	struct rig rig;
	struct memory buffer;
	struct ib_annex_reg_mr request;
	int fd;
};

static int destroy(int fd, uint32_t id)
{
	struct ib_annex_destroy_region args = { .size = sizeof(args), .region_id = id };

	return ioctl_error(fd, IB_ANNEX_DESTROY_REGION, &args);
}

FIXTURE_SETUP(raw)
{
	struct ib_annex_reg_mr *request = &self->request;

	rig_open(&self->rig, "RXE");
	self->buffer = map_buffer(TESTMEM_SCATTERED, 4 * PAGE, true);
	self->fd = open(IB_ANNEX_NODE, O_RDWR | O_NONBLOCK);
	*request = (struct ib_annex_reg_mr){
		.size = sizeof(*request),
		.device_index = ibv_get_device_index(self->rig.context->device),
		.uverbs_fd = self->rig.context->cmd_fd,
		.pd_handle = self->rig.pd->handle,
		.addr = (uintptr_t)self->buffer.addr,
		.iova = (uintptr_t)self->buffer.addr,
		.length = PAGE,
		.access = ACCESS_RW,
	};
	register_finding_pdn(self->fd, request);
	ASSERT_EQ(0, destroy(self->fd, request->out_region_id));
}

FIXTURE_TEARDOWN(raw)
{
	rig_close(&self->rig);
}

CASE(raw, sizes_flags_and_pointers)
{
	EXPECT_EQ(ENOTTY, ioctl_error(self->fd, _IO(IB_ANNEX_IOCTL_TYPE, 0x7f), &self->request));
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		check_command_rules(self->fd, commands[i].number, commands[i].size);
	check_grown_command_rules(self->fd, IB_ANNEX_QUERY_DEVICE,
				  sizeof(struct ib_annex_query_device),
				  offsetof(struct ib_annex_query_device, out_peer_client));
}

/* The teardown would find the PD busy. */
CASE(raw, a_32_bit_caller_registers)
{
	struct ibv_mr mr = { .addr = self->buffer.addr };

	ASSERT_EQ(0,
		  ioctl32_error(self->fd, IB_ANNEX_REG_MR, &self->request, sizeof(self->request)));
	mr.rkey = self->request.out_rkey;
	check_peer_write(&self->rig, extent_of(&mr, 0, PAGE), &self->buffer, 0);
	EXPECT_EQ(0, destroy(self->fd, self->request.out_region_id));
}

CASE(raw, failed_reply_leaves_no_region)
{
	void *page = mmap(NULL, PAGE, PROT_RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, &self->request, sizeof(self->request));
	ASSERT_EQ(0, mprotect(page, PAGE, PROT_READ));
	EXPECT_EQ(EFAULT, ioctl_error(self->fd, IB_ANNEX_REG_MR, page));
}

CASE(raw, regions_belong_to_their_file)
{
	int other = open(IB_ANNEX_NODE, O_RDWR);
	struct ibv_mr keys = { .addr = self->buffer.addr };

	ASSERT_EQ(0, ioctl_error(self->fd, IB_ANNEX_REG_MR, &self->request));
	keys.rkey = self->request.out_rkey;
	EXPECT_EQ(ENOENT, destroy(other, self->request.out_region_id));
	check_peer_write(&self->rig, extent_of(&keys, 0, PAGE), &self->buffer, 0);
	close(self->fd);
	EXPECT_FALSE(peer_can(&self->rig, IBV_WR_RDMA_READ, extent_of(&keys, 0, PAGE)));
}

CASE(raw, pd_must_match_in_file_handle_and_device)
{
	struct ibv_context *other = ibv_open_device(self->rig.context->device);
	struct ib_annex_reg_mr wrong = self->request;

	/* The other file gets a PD with the very same handle. */
	while (ibv_alloc_pd(other)->handle < wrong.pd_handle)
		continue;
	wrong.uverbs_fd = other->cmd_fd;
	EXPECT_EQ(ENOENT, ioctl_error(self->fd, IB_ANNEX_REG_MR, &wrong));

	wrong = self->request;
	wrong.pd_handle = self->rig.peer_pd->handle;
	EXPECT_EQ(ENOENT, ioctl_error(self->fd, IB_ANNEX_REG_MR, &wrong));

	wrong = self->request;
	wrong.device_index = 1 << 30;
	EXPECT_EQ(ENODEV, ioctl_error(self->fd, IB_ANNEX_REG_MR, &wrong));
}

CASE(raw, read_gives_whole_events_in_order)
{
	struct ib_annex_event events[4];
	uint32_t ids[3];

	EXPECT_EQ(-1, read(self->fd, events, sizeof(events)));
	EXPECT_EQ(EAGAIN, errno);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		self->request.addr = (uintptr_t)self->buffer.addr + i * PAGE;
		self->request.user_data = 100 + i;
		ASSERT_EQ(0, ioctl_error(self->fd, IB_ANNEX_REG_MR, &self->request));
		ids[i] = self->request.out_region_id;
		ASSERT_EQ(0, munmap(self->buffer.addr + i * PAGE, PAGE));
	}

	EXPECT_EQ(-1, read(self->fd, events, sizeof(*events) - 1));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-1, read(self->fd, self->buffer.addr, sizeof(*events)));
	EXPECT_EQ(EFAULT, errno);
	ASSERT_EQ(3 * (ssize_t)sizeof(*events), read(self->fd, events, sizeof(events)));
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		EXPECT_EQ((uint32_t)IB_ANNEX_EVENT_REVOKED, events[i].type);
		EXPECT_EQ(ids[i], events[i].region_id);
		EXPECT_EQ(100 + i, events[i].user_data);
		EXPECT_EQ(0, destroy(self->fd, ids[i]));
		EXPECT_EQ(ENOENT, destroy(self->fd, ids[i]));
	}
}

CASE(raw, scratch_memory)
{
	size_t size = IB_ANNEX_SCRATCH_SIZE;
	uint8_t *scratch = mmap(NULL, size, PROT_RW, MAP_SHARED, self->fd, 0);
	struct ibv_mr *mr = must_register(&self->rig, scratch, size, ACCESS_RW);

	EXPECT_TRUE(ibx_is_io_mr(mr));
	EXPECT_EQ(0, memcmp(scratch, self->rig.ram, size));
	random_bytes(self->rig.ram, size);
	ASSERT_TRUE(peer_can(&self->rig, IBV_WR_RDMA_WRITE, extent_of(mr, 0, size)));
	EXPECT_EQ(0, memcmp(scratch, self->rig.ram, size));
	EXPECT_EQ(0, ibx_dereg_mr(mr));

	EXPECT_EQ(MAP_FAILED, mmap(NULL, size + 1, PROT_RW, MAP_SHARED, self->fd, 0));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_RW, MAP_SHARED, self->fd, PAGE));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_RW, MAP_PRIVATE, self->fd, 0));
	EXPECT_EQ(MAP_FAILED, mremap(scratch, size, 2 * size, MREMAP_MAYMOVE));
}

TEST_HARNESS_MAIN
