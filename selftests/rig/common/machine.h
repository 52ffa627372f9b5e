/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The machine under test: its description, its knobs, its log, and who we are on it. */
#ifndef TESTS_MACHINE_H
#define TESTS_MACHINE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define KiB 1024UL
#define MiB (1024 * KiB)
#define GiB (1024 * MiB)
#ifndef TEST_PAGE_SIZE
#define TEST_PAGE_SIZE 4096UL
#endif
#define PAGE TEST_PAGE_SIZE
#define NOBODY 65534

#define TEST_SECONDS test_seconds()
#define CASE(fixture, name) TEST_F_TIMEOUT(fixture, name, TEST_SECONDS)

/* For helpers and child processes, which cannot use the harness's assertions. */
#define CHECK(condition) ((condition) ? (void)0 : fail_test(__FILE__, __LINE__, #condition))

/* The errno of a call that has to fail, or 0. */
#define ERROR_OF(call) ((call) < 0 ? errno : 0)
#define NULL_ERROR_OF(call) ((call) ? 0 : errno)

/* Polls for up to a minute. */
#define AWAIT(condition)                                                    \
	do {                                                                \
		for (int tries_ = 0; !(condition); tries_++)                \
			await_step(tries_, __FILE__, __LINE__, #condition); \
	} while (0)

__attribute__((noreturn)) void fail_test(const char *file, int line, const char *what);
__attribute__((noreturn)) void skip_test(const char *why);
void await_step(int tries, const char *file, int line, const char *what);

/* The value of IBX_TEST_@name. Skips the test if that is not set. */
const char *machine(const char *name);
/* Skips the test unless it may remove devices and change settings. */
void need_disposable_machine(void);

/* Before 6.1 rxe is not fenced, so there every user that a test becomes is trusted. */
bool is_old_kernel(void);

/* Whether loops are cut short. If so, scaled() returns a tenth of @count. */
bool is_brief(void);
int scaled(int count);
/* The harness's 30 seconds are too few under emulation, and more so with the kernel's checkers. */
int test_seconds(void);

/* Root stays the saved user, so that a test can set things up between steps. */
void become_user(bool trusted);
void become(uid_t uid);

/* These act as root. */
int open_as_root(const char *path, int flags);
void write_text(const char *path, const char *text);
long long read_number(const char *path);
__attribute__((format(printf, 1, 2))) int shell(const char *format, ...);
long long get_parameter(const char *name);
void set_parameter(const char *name, long long value);

int log_watch(void);
bool log_is_silent(int log);

void random_bytes(void *buffer, size_t size);
/* Zeroed, and shared with children. */
void *shared_memory(size_t size);
int child_status(int pid);
void send_descriptor(int sock, int fd);
int receive_descriptor(int sock);

#endif
