/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The library hands many values, and some whole structs, between its callers and the
 * kernel without translating them. Each feature's uapi.c lists those, so that the build
 * fails if the two sides ever differ.
 */
#ifndef IBX_AGREE_H
#define IBX_AGREE_H

#include <assert.h>
#include <stddef.h>

#define SIZEOF_MEMBER(tag, member) sizeof(((struct tag *)0)->member)

#define SAME_VALUE(ours, theirs) \
	static_assert((long long)(ours) == (long long)(theirs), #ours " differs from " #theirs)

#define SAME_SIZE(ours, theirs) SAME_VALUE(sizeof(struct ours), sizeof(struct theirs))

/* The two members have the same offset and the same size. */
#define SAME_PLACE(ours, our_member, theirs, their_member)                                      \
	static_assert(                                                                          \
		offsetof(struct ours, our_member) == offsetof(struct theirs, their_member) &&   \
			SIZEOF_MEMBER(ours, our_member) == SIZEOF_MEMBER(theirs, their_member), \
		#ours "." #our_member " differs from " #theirs "." #their_member)

#define SAME_MEMBER(ours, theirs, member) SAME_PLACE(ours, member, theirs, member)

#endif
