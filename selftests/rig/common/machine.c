// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "selftests/rig/common/machine.h"

#define KSFT_FAIL 1
#define KSFT_SKIP 4
#define PARAMETERS "/sys/module/ib_annex/parameters/"

void fail_test(const char *file, int line, const char *what)
{
	fprintf(stderr, "# %s:%d: failed: %s (errno: %m)\n", file, line, what);
	_exit(KSFT_FAIL);
}

void skip_test(const char *why)
{
	fprintf(stderr, "# needs %s\n", why);
	_exit(KSFT_SKIP);
}

void await_step(int tries, const char *file, int line, const char *what)
{
	if (tries > 6000)
		fail_test(file, line, what);
	usleep(10000);
}

const char *machine(const char *name)
{
	char variable[64];

	snprintf(variable, sizeof(variable), "IBX_TEST_%s", name);
	if (!getenv(variable))
		skip_test(variable);
	return getenv(variable);
}

void need_disposable_machine(void)
{
	machine("DISPOSABLE");
}

bool is_brief(void)
{
	const char *setting = getenv("IBX_TEST_BRIEF");

	return setting && *setting;
}

int scaled(int count)
{
	return is_brief() ? count / 10 : count;
}

int test_seconds(void)
{
	return getenv("IBX_TEST_SLOW") && !is_brief() ? 2400 : 240;
}

void become(uid_t uid)
{
	if (getuid())
		skip_test("root");
	CHECK(!seteuid(0) && !seteuid(uid));
}

bool is_old_kernel(void)
{
	return getenv("IBX_TEST_OLD_KERNEL");
}

void become_user(bool trusted)
{
	long long gid = trusted || is_old_kernel() ? get_parameter("trusted_gid") : NOBODY;
	gid_t group = gid;

	if (gid < 0)
		skip_test("ib_annex's trusted_gid");
	become(0);
	CHECK(!setgroups(1, &group) && !setegid(NOBODY));
	become(NOBODY);
}

struct open_request {
	const char *path;
	int flags;
	int fd;
};

static void *open_in_thread(void *data)
{
	struct open_request *request = data;

	if (syscall(SYS_setresuid, -1, 0, -1))
		skip_test("root");
	request->fd = open(request->path, request->flags | O_CLOEXEC);
	if (request->fd < 0)
		fail_test(__FILE__, __LINE__, request->path);
	return NULL;
}

/* In a thread, since uverbs refuses a caller whose credentials changed after its open. */
int open_as_root(const char *path, int flags)
{
	struct open_request request = { path, flags, -1 };
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, open_in_thread, &request));
	CHECK(!pthread_join(thread, NULL));
	return request.fd;
}

void write_text(const char *path, const char *text)
{
	int fd = open_as_root(path, O_WRONLY);

	if (write(fd, text, strlen(text)) != (ssize_t)strlen(text))
		fail_test(__FILE__, __LINE__, path);
	close(fd);
}

long long read_number(const char *path)
{
	int fd = open_as_root(path, O_RDONLY);
	char text[32] = {};

	CHECK(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strtoll(text, NULL, 0);
}

int shell(const char *format, ...)
{
	char command[1024];
	va_list args;
	int pid;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);

	pid = fork();
	if (!pid) {
		become(0);
		CHECK(!setegid(0));
		execl("/bin/sh", "sh", "-c", command, NULL);
		_exit(127);
	}
	return child_status(pid);
}

long long get_parameter(const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), PARAMETERS "%s", name);
	if (access(path, F_OK))
		skip_test("the ib_annex module");
	return read_number(path);
}

void set_parameter(const char *name, long long value)
{
	char path[128], text[32];

	need_disposable_machine();
	snprintf(path, sizeof(path), PARAMETERS "%s", name);
	snprintf(text, sizeof(text), "%lld", value);
	write_text(path, text);
}

int log_watch(void)
{
	int log = open_as_root("/dev/kmsg", O_RDONLY | O_NONBLOCK);

	CHECK(lseek(log, 0, SEEK_END) >= 0);
	return log;
}

/* Prints what was logged since the last call. The kernel's routine remarks do not count. */
bool log_is_silent(int log)
{
	bool silent = true;
	char record[8192];
	regex_t noise;
	ssize_t size;

	CHECK(!regcomp(
		&noise,
		";((hrtimer|clocksource|tsc|sched|random|workqueue|perf|iwpm_[a-z_]*): |memmap_init_zone_device )",
		REG_EXTENDED | REG_NOSUB));
	while ((size = read(log, record, sizeof(record) - 1)) > 0) {
		record[size] = '\0';
		if (!regexec(&noise, record, 0, NULL, 0))
			continue;
		fprintf(stderr, "# logged: %.*s\n", (int)strcspn(record, "\n"), record);
		silent = false;
	}
	silent &= errno == EAGAIN;
	regfree(&noise);
	return silent;
}

/* Never the same twice, so that bytes left by an earlier test cannot pass for new ones. */
void random_bytes(void *buffer, size_t size)
{
	uint8_t *bytes = buffer;
	struct timespec now;
	uint64_t state;

	clock_gettime(CLOCK_MONOTONIC, &now);
	state = now.tv_sec * 1000000000ULL + now.tv_nsec;
	for (size_t i = 0; i < size; i++) {
		state = state * 6364136223846793005ULL + 1442695040888963407ULL;
		bytes[i] = state >> 56;
	}
}

void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

/* The exit status, or 128 plus the signal. */
int child_status(int pid)
{
	int status;

	CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int pass_descriptor(int sock, int fd, bool sending)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fd))];
	} control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	char zero = 0;
	struct iovec byte = { &zero, 1 };
	struct msghdr message = {
		.msg_iov = &byte,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	CHECK((sending ? sendmsg(sock, &message, 0) : recvmsg(sock, &message, 0)) == 1);
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

void send_descriptor(int sock, int fd)
{
	pass_descriptor(sock, fd, true);
}

int receive_descriptor(int sock)
{
	return pass_descriptor(sock, -1, false);
}
