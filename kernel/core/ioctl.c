// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The checks and copies that all commands share. */
#include <linux/uaccess.h>

#include "core/ioctl.h"

static int run(const struct annex_ioctl *ioctl, void *context, void __user *user_args)
{
	struct annex_call call = { .context = context,
				   .number = ioctl->number,
				   .user_args = user_args };
	u32 size;
	int ret;

	if (get_user(size, (u32 __user *)user_args))
		return -EFAULT;
	if (size < ioctl->min_size)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;

	ret = copy_struct_from_user(call.args, min_t(size_t, ioctl->size, sizeof(call.args)),
				    user_args, size);
	if (ret)
		return ret;
	if (call.flags & ~ioctl->known_flags)
		return -EOPNOTSUPP;

	call.reply_size = min(size, ioctl->size);
	return ioctl->handler(&call);
}

long annex_dispatch(const struct annex_ioctl *table, size_t count, void *context,
		    unsigned int number, unsigned long arg)
{
	size_t i;

	for (i = 0; i < count; i++)
		if (table[i].number == number)
			return run(&table[i], context, (void __user *)arg);
	return -ENOTTY;
}

/* Handlers call this themselves, so that they can undo their work if it fails. */
int annex_reply(struct annex_call *call)
{
	size_t size = min_t(size_t, call->reply_size, sizeof(call->args));

	return copy_to_user(call->user_args, call->args, size) ? -EFAULT : 0;
}
