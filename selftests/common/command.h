/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef TESTS_COMMAND_H
#define TESTS_COMMAND_H

#include <stdint.h>

/* 0, or the errno. */
int ioctl_error(int fd, unsigned long number, void *args);
/* What every command does with odd sizes, unknown flags and bad pointers. */
void check_command_rules(int fd, unsigned long number, uint32_t size);

#endif
