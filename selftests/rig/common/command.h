/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef TESTS_COMMAND_H
#define TESTS_COMMAND_H

#include <stddef.h>
#include <stdint.h>

#include <rdma/ib_annex.h>

/* 0, or the errno. */
int ioctl_error(int fd, unsigned long number, void *args);
int ioctl32_error(int fd, unsigned long number, void *args, size_t size);
/* What every command does with odd sizes, unknown flags, bad pointers and a 32-bit caller. */
void check_command_rules(int fd, unsigned long number, uint32_t size);
/* For a command whose struct had @first_size bytes in its first release. */
void check_grown_command_rules(int fd, unsigned long number, uint32_t size, uint32_t first_size);

/* Only the kernel knows a PD's number, so this tries them in turn. It leaves the region. */
void register_finding_pdn(int fd, struct ib_annex_reg_mr *request);

#endif
