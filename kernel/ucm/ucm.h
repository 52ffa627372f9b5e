/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The ucm nodes. This header is all that the rest of the module sees of them.
 *
 * A file holds IDs, and an ID holds at most one ib_cm_id. The CM trusts its
 * callers not to reuse one, so each carries a single listen, REQ or SIDR REQ,
 * and an idle ID gets a new one for the next.
 *
 * Lock order: ucm_device.lock, ucm_id.mutex, ucm_file.lock. A reader may stall
 * in a page fault with the read_lock of the file's stream held, so that one is
 * taken only before ucm_file.lock, and never inside ucm_device.lock.
 *
 * The files, lowest first. Each calls only those before it.
 *   file.c        an open file's references, and entering its device
 *   policy.c      what needs privilege
 *   roce.c        source GIDs and next hops on RoCE
 *   path.c        checking and finding paths
 *   record.c      the CM's events, translated for the reader
 *   id.c          the table of IDs, their references and their locking
 *   unanswered.c  the charge for messages that await an answer
 *   event.c       from the CM's callback to the reader
 *   lifetime.c    making an ID, renewing its ib_cm_id, and ending both
 *   message.c     listening, and sending messages
 *   node.c        the file operations, and the table of commands
 *   device.c      each device's node, and its removal
 */
#ifndef ANNEX_UCM_H
#define ANNEX_UCM_H

#include "core/device.h"

void annex_ucm_add_device(struct annex_device *device);
void annex_ucm_remove_device(struct annex_device *device);
int annex_ucm_init(void);
void annex_ucm_exit(void);

#endif
