/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Trap subscription. This header is all that the rest of the module sees of it.
 *
 * A *reader* is an open utrap file, and a *subscription* one trap that it
 * wants. A *topic* gathers the subscriptions that one record at the SA serves.
 * A port's *source* feeds it events: the SA, or the port's own state. A *gap*
 * is a time in which events may have been missed; readers get a record that
 * says so.
 *
 * Lock order: trap_port.control, then trap_port.lock. Neither is held over a
 * request to the SA, and the MAD layer's callbacks take only the second.
 *
 * The files, lowest first. Each calls only those before it.
 *   topic.c         a port's table of topics
 *   deliver.c       handing an event to the readers that want it
 *   local.c         the source for RoCE and iWARP ports
 *   recent.c        recognising a repeated Report
 *   request.c       what is sent to the SA
 *   report.c        what the SA sends
 *   sa.c            the source for InfiniBand ports
 *   subscription.c  who wants which trap; starts and stops the source
 *   file.c          the file operations, and the table of commands
 *   port.c          each port's node, and its removal
 */
#ifndef ANNEX_TRAP_H
#define ANNEX_TRAP_H

#include "core/device.h"

void annex_trap_add_device(struct annex_device *device);
void annex_trap_remove_device(struct annex_device *device);
int annex_trap_init(void);
void annex_trap_exit(void);

#endif
