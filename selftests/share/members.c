// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Several processes on one group: joining, working side by side, and dying. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "selftests/rig/common/rig.h"
#include "selftests/rig/common/share.h"
#include "tools/common/device.h"

#define PATH "/tmp/ibx_group"

/* Not in the fixture, which the harness shares between processes. */
static struct shared shared;

FIXTURE(members)
{
	bool unused;
};

ON_BOTH_DRIVERS(members);

FIXTURE_SETUP(members)
{
	become_user(false);
	shared_prepare(&shared, variant->driver);
}

FIXTURE_TEARDOWN_PARENT(members)
{
	unlink(PATH);
	AWAIT(no_group_is_left());
}

static int fork_helper(void)
{
	int pid = fork();

	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

static void kill_helper(int pid)
{
	kill(pid, SIGKILL);
	CHECK(child_status(pid) == 128 + SIGKILL);
}

/* Makes the caller a member of its own, which finds the objects by looking. */
static void become_member(struct shared *s, struct ibx_group *group)
{
	struct ibx_object object = {};

	CHECK(group);
	if (s->group)
		ibx_leave_group(s->group);
	s->group = group;
	while (!ibx_group_next(group, object.id, &object, sizeof(object))) {
		s->mr = object.tag == 'm' ? (int)object.id : s->mr;
		s->cq = object.tag == 'c' ? (int)object.id : s->cq;
		s->qp = object.type == IBX_OBJECT_QP ? (int)object.id : s->qp;
	}
	s->bytes = ibx_group_map_buffer(group, s->mr, NULL);
	CHECK(s->bytes);
}

CASE(members, join_by_pathname)
{
	struct shared *s = &shared;
	int pid;

	EXPECT_EQ(ENOENT, NULL_ERROR_OF(ibx_open_group(NULL, PATH, 0, 0)));
	s->group = ibx_open_group(s->context, PATH, O_CREAT | O_EXCL, 0600);
	ASSERT_TRUE(s->group);
	shared_create_objects(s);
	shared_connect(s, s->qp);
	EXPECT_EQ(EEXIST, NULL_ERROR_OF(ibx_open_group(s->context, PATH, O_CREAT | O_EXCL, 0600)));
	EXPECT_EQ(EXDEV,
		  NULL_ERROR_OF(ibx_open_group(
			  open_device_named(machine(s->is_rxe ? "SIW" : "RXE")), PATH, 0, 0)));

	pid = fork_helper();
	if (!pid) {
		become(NOBODY - 1);
		CHECK(NULL_ERROR_OF(ibx_open_group(NULL, PATH, 0, 0)) == EACCES &&
		      no_group_is_left());
		become(NOBODY);
		become_member(s, ibx_open_group(NULL, PATH, 0, 0));
		shared_check_write(s);
		_exit(0);
	}
	EXPECT_EQ(0, child_status(pid));

	/* The file stays, and names nothing. */
	ibx_leave_group(s->group);
	EXPECT_EQ(ENOENT, NULL_ERROR_OF(ibx_open_group(NULL, PATH, 0, 0)));
}

CASE(members, only_a_regular_file_open_for_writing_names_a_group)
{
	struct ibv_context *context = shared.context;
	int file = open(PATH, O_CREAT | O_WRONLY, 0600), ends[2];
	struct ibx_group *group = ibx_open_group_file(context, file, O_CREAT);

	ASSERT_TRUE(group && !pipe(ends));
	EXPECT_EQ(EBADF, NULL_ERROR_OF(ibx_open_group_file(context, open(PATH, O_RDONLY), 0)));
	EXPECT_EQ(EBADFD, NULL_ERROR_OF(ibx_open_group(context, "/dev/null", O_CREAT, 0)));
	EXPECT_EQ(EBADFD, NULL_ERROR_OF(ibx_open_group_file(context, eventfd(0, 0), O_CREAT)));
	EXPECT_EQ(EBADFD, NULL_ERROR_OF(ibx_open_group_file(context, ends[1], O_CREAT)));
	EXPECT_EQ(EBADFD,
		  NULL_ERROR_OF(ibx_open_group_file(context, ibx_group_fd(group), O_CREAT)));
	EXPECT_EQ(ENOTTY, NULL_ERROR_OF(ibx_join_group(file)));

	/* The group holds the inode, so a new file of that name cannot be taken for it. */
	ASSERT_EQ(0, close(file) | unlink(PATH));
	EXPECT_EQ(ENOENT, NULL_ERROR_OF(ibx_open_group_file(
				  NULL, open(PATH, O_CREAT | O_WRONLY, 0600), 0)));
}

#define MESSAGES 2000

/* The kernel writes completions straight into these, so a kill cannot lose one. */
struct log {
	struct ibx_wc wcs[MESSAGES + 1];
	atomic_int count;
};

static void take_messages(struct shared *s, struct log *log)
{
	struct pollfd wake = { .fd = ibx_group_wait_fd(s->group, s->cq), .events = POLLIN };

	for (;;) {
		struct ibx_wc *wc = &log->wcs[log->count];

		if (!ibx_group_poll_cq(s->group, s->cq, 1, wc)) {
			poll(&wake, 1, -1);
			continue;
		}
		CHECK(!wc->status && *(uint64_t *)(s->bytes + wc->wr_id) == ~wc->wr_id);
		log->count++;
		usleep(100);
	}
}

static void create_and_hand_on(struct shared *s, struct log *logs, int sock)
{
	int ends[2], fd;

	shared_create_objects(s);
	for (int i = 0; i < MESSAGES; i++)
		CHECK(!shared_receive(s, s->qp, (struct ibx_sge){ i * 8, 8, s->mr }));
	CHECK(!ibx_group_connect(s->group, s->qp, NULL, (struct sockaddr *)&s->far.address, NULL,
				 0));
	fd = ibx_group_fd(s->group);
	send_descriptor(sock, fd);

	CHECK(!pipe(ends));
	if (!fork()) {
		CHECK(read(ends[0], &fd, sizeof(fd)) == sizeof(fd));
		become_member(s, ibx_join_group(fd));
		take_messages(s, &logs[1]);
	}
	CHECK(write(ends[1], &fd, sizeof(fd)) == sizeof(fd));
	take_messages(s, &logs[0]);
}

static int count_logged(const struct log *logs, uint8_t *times)
{
	int total = 0;

	memset(times, 0, MESSAGES);
	for (int i = 0; i < 3; i++)
		for (const struct ibx_wc *wc = logs[i].wcs; wc->member; wc++, total++)
			times[wc->wr_id / 8]++;
	return total;
}

CASE(members, traffic_outlives_the_creator)
{
	struct log *logs = shared_memory(3 * sizeof(*logs));
	struct shared *s = &shared;
	int socks[2], creator, stranger, sent = 0;
	uint8_t times[MESSAGES];

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, socks));
	creator = fork_helper();
	if (!creator) {
		setpgid(0, 0);
		create_and_hand_on(s, logs, socks[0]);
	}
	stranger = fork_helper();
	if (!stranger) {
		int fd = receive_descriptor(socks[1]);

		become_member(s, ibx_join_group(fd));
		close(fd);
		take_messages(s, &logs[2]);
	}

	far_expect(&s->far, RDMA_CM_EVENT_CONNECT_REQUEST);
	far_accept(&s->far, NULL);
	far_expect(&s->far, RDMA_CM_EVENT_ESTABLISHED);
	usleep(300000);
	for (bool alive = true; sent < MESSAGES; sent++) {
		((uint64_t *)s->far.bytes)[sent] = ~(sent * 8ULL);
		far_post(&s->far, IBV_WR_SEND, sent * 8, 8, 0, 0);
		if (sent % 10 == 0)
			usleep(2000);
		if (alive && sent >= MESSAGES / 2) {
			kill_helper(creator);
			alive = false;
		}
	}

	AWAIT(count_logged(logs, times) >= MESSAGES);
	for (int i = 0; i < MESSAGES; i++)
		ASSERT_EQ(1, times[i]);
	EXPECT_TRUE(logs[0].count && logs[1].count && logs[2].count);
	kill(-creator, SIGKILL);
	kill_helper(stranger);
}

/* The far end reads the MR's last bytes through one worker's QP. */
static void check_readable(struct shared *s, struct rdma_cm_id *id, const struct ibx_object *mr,
			   uint64_t stamp)
{
	s->far.id = id;
	memset(s->far.bytes, 0, 8);
	far_post(&s->far, IBV_WR_RDMA_READ, 0, 8, mr->base + mr->length - 8, mr->rkey);
	CHECK(!far_complete(&s->far).status && *(uint64_t *)s->far.bytes == stamp);
}

static void leave_in_order(struct shared *s, size_t size, const int order[4])
{
	struct ibx_group *creator = ibx_create_group(s->context);
	int id = ibx_group_alloc_buffer(creator, size, IBV_ACCESS_REMOTE_READ, 0), workers[4];
	uint64_t *words = ibx_group_map_buffer(creator, id, NULL), stamp;
	struct ibx_object mr = object_of(creator, id);
	struct rdma_cm_id *ids[4];

	random_bytes(&stamp, sizeof(stamp));
	words[size / 8 - 1] = stamp;
	munmap(words, size);
	for (int i = 0; i < 4; i++) {
		s->group = ibx_join_group(ibx_group_fd(creator));
		CHECK(object_of(s->group, id).rkey == mr.rkey);
		s->cq = ibx_group_create_cq(s->group, 2, 0);
		shared_connect(s, ibx_group_create_qp(s->group,
						      &(struct ibx_qp_init_attr){ s->cq, s->cq, 0,
										  1, 1, 1 },
						      0));
		ids[i] = s->far.id;
		workers[i] = fork_helper();
		if (!workers[i]) {
			ibx_leave_group(creator);
			pause();
		}
		ibx_leave_group(s->group);
	}
	ibx_leave_group(creator);
	if (size > MiB)
		CHECK(!shell("[ $(rdma resource show mr | grep -c 'mrlen %zu ') = 1 ]", size));

	for (int i = 0; i < 4; i++) {
		check_readable(s, ids[order[i]], &mr, stamp);
		kill_helper(workers[order[i]]);
	}
	CHECK(no_group_is_left());
	for (int i = 0; i < 4; i++)
		far_hang_up(ids[i]);
}

CASE(members, one_mr_until_the_last_has_left)
{
	for (int n = 0, orders = 0; n < 256 && orders < scaled(30); n++) {
		int order[4] = { n & 3, n >> 2 & 3, n >> 4 & 3, n >> 6 };

		if ((1 << order[0] | 1 << order[1] | 1 << order[2] | 1 << order[3]) != 15)
			continue;
		leave_in_order(&shared, orders++ ? MiB : scaled(256) * MiB, order);
	}
}

#define POSTERS 8
#define RING 64

struct numbered {
	uint32_t poster;
	uint32_t number;
};

/* siw drops a connection that has no receive waiting, so each stays within RING of the far end. */
static void post_numbered(struct shared *s, uint32_t poster, uint32_t count,
			  const atomic_uint *arrived)
{
	become_member(s, ibx_join_group(ibx_group_fd(s->group)));
	for (uint32_t number = 0; number < count; number++) {
		uint32_t slot = poster * RING + number % RING;
		struct ibx_sge sge = { slot * sizeof(struct numbered), sizeof(struct numbered),
				       s->mr };
		int error;

		while (number - arrived[poster] >= RING)
			usleep(10000);
		((struct numbered *)s->bytes)[slot] = (struct numbered){ poster, number };
		while ((error = shared_post(s, IBV_WR_SEND, sge, 0)))
			CHECK(error == ENOMEM);
	}
	_exit(0);
}

CASE(members, eight_posters_keep_their_order)
{
	atomic_uint *arrived = shared_memory(POSTERS * sizeof(*arrived));
	int each = scaled(100000) / POSTERS, pids[POSTERS];
	struct shared *s = &shared;

	shared_create_objects(s);
	shared_connect(s, s->qp);
	for (int i = 0; i < POSTERS * RING; i++)
		far_receive(&s->far, i * sizeof(struct numbered), sizeof(struct numbered));
	for (int i = 0; i < POSTERS; i++) {
		pids[i] = fork_helper();
		if (!pids[i])
			post_numbered(s, i, each, arrived);
	}

	for (int i = 0; i < POSTERS * each; i++) {
		struct ibv_wc wc = far_complete(&s->far);
		struct numbered message = *(struct numbered *)(s->far.bytes + wc.wr_id);

		ASSERT_TRUE(!wc.status && message.poster < POSTERS);
		ASSERT_EQ(arrived[message.poster], message.number);
		far_receive(&s->far, wc.wr_id, sizeof(message));
		arrived[message.poster]++;
	}
	for (int i = 0; i < POSTERS; i++)
		EXPECT_EQ(0, child_status(pids[i]));
}

static int start_busy_member(struct shared *s)
{
	int pid = fork_helper();
	struct ibx_wc wcs[4];

	if (pid)
		return pid;
	become_member(s, ibx_join_group(ibx_group_fd(s->group)));
	for (unsigned int i = 0;; i++) {
		shared_post(s, IBV_WR_RDMA_WRITE, (struct ibx_sge){ PAGE, 64, s->mr },
			    IBV_SEND_SIGNALED);
		while (!ibx_group_poll_cq(s->group, s->cq, 4, wcs) && i++ % 8)
			sched_yield();
		if (i % 16 == 0)
			ibx_group_destroy(s->group, ibx_group_alloc_buffer(s->group, PAGE, 0, 0));
	}
}

CASE(members, a_killed_or_stopped_member_blocks_nobody)
{
	struct shared *s = &shared;
	struct ibx_wc wcs[64];
	int pids[3];

	shared_create_objects(s);
	shared_connect(s, s->qp);
	for (int i = 0; i < 3; i++)
		pids[i] = start_busy_member(s);

	for (uint64_t round = 1; round <= scaled(20) + 2U; round++) {
		int *victim = &pids[round % 3];

		usleep(random() % 30000);
		kill(*victim, round % 2 ? SIGSTOP : SIGKILL);
		*(uint64_t *)s->bytes = round;
		while (shared_post(s, IBV_WR_RDMA_WRITE, (struct ibx_sge){ 0, 8, s->mr }, 0))
			ASSERT_GE(ibx_group_poll_cq(s->group, s->cq, 64, wcs), 0);
		ASSERT_EQ(0, ibx_group_destroy(s->group, shared_new_qp(s, 0)));
		AWAIT(*(uint64_t *)s->far.bytes == round);
		kill_helper(*victim);
		*victim = start_busy_member(s);
	}
	for (int i = 0; i < 3; i++)
		kill_helper(pids[i]);
}

CASE(members, what_the_others_see)
{
	struct shared *s = &shared;
	struct ibx_group_event event;
	struct ibx_group *other;
	int listener;

	shared_create_objects(s);
	other = ibx_join_group(ibx_group_fd(s->group));
	ASSERT_EQ(0, ibx_group_destroy(other, s->mr));
	event = expect_event(s->group, IBX_GROUP_DESTROYED);
	EXPECT_TRUE(event.id == (uint32_t)s->mr && event.member == ibx_group_member_id(other));
	EXPECT_EQ(ENOENT, shared_receive(s, s->qp, (struct ibx_sge){ 0, 1, s->mr }));
	EXPECT_EQ(EINVAL, ERROR_OF(ibx_group_destroy(other, ibx_group_member_id(s->group))));

	/* A request does not wait for a member that has gone. */
	s->far.address.sin_port = 0;
	listener = ibx_group_listen(s->group, (struct sockaddr *)&s->far.address, 1, 0);
	far_connect(&s->far, object_of(s->group, listener).port, NULL);
	ASSERT_GT(ibx_group_get_request(other, listener, 60000), 0);
	ibx_leave_group(other);
	far_expect(&s->far, RDMA_CM_EVENT_REJECTED);

	EXPECT_EQ(
		0,
		shell("ibx ls --json | jq -e '.groups[0] | (.members | length == 1 and .[0].pid == %d) and "
		      "([.objects[].type] == [\"cq\", \"qp\", \"listener\"])' >/dev/null",
		      getpid()));
	EXPECT_EQ(0, shell("ibx ls | grep -Eq '^  %d +qp +idle +nobody .*qp_num='", s->qp));
}

TEST_HARNESS_MAIN
