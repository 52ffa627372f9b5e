/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ib_annex

#if !defined(ANNEX_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define ANNEX_TRACE_H

#include <linux/tracepoint.h>

/* clang-format off */
TRACE_EVENT(annex_register,
	TP_PROTO(u32 region, u32 device_index, u64 length, u32 runs),
	TP_ARGS(region, device_index, length, runs),
	TP_STRUCT__entry(__field(u32, region)
			 __field(u32, device_index)
			 __field(u64, length)
			 __field(u32, runs)),
	TP_fast_assign(__entry->region = region;
		       __entry->device_index = device_index;
		       __entry->length = length;
		       __entry->runs = runs;),
	TP_printk("region=%u device_index=%d length=%llu runs=%u", __entry->region,
		  __entry->device_index, __entry->length, __entry->runs)
);

/* @why is an enum ib_annex_revocation. */
TRACE_EVENT(annex_revoke,
	TP_PROTO(u32 region, u32 why),
	TP_ARGS(region, why),
	TP_STRUCT__entry(__field(u32, region)
			 __field(u32, why)),
	TP_fast_assign(__entry->region = region;
		       __entry->why = why;),
	TP_printk("region=%u why=%u", __entry->region, __entry->why)
);

TRACE_EVENT(annex_trap,
	TP_PROTO(u32 device_index, u32 port, u16 trap, const u8 *gid),
	TP_ARGS(device_index, port, trap, gid),
	TP_STRUCT__entry(__field(u32, device_index)
			 __field(u32, port)
			 __field(u16, trap)
			 __array(u8, gid, 16)),
	TP_fast_assign(__entry->device_index = device_index;
		       __entry->port = port;
		       __entry->trap = trap;
		       memcpy(__entry->gid, gid, 16);),
	TP_printk("device_index=%u port=%u trap=%u gid=%pI6c", __entry->device_index,
		  __entry->port, __entry->trap, __entry->gid)
);

/* @type is an enum ib_ucm_event_type. */
TRACE_EVENT(annex_cm_event,
	TP_PROTO(u32 id, u32 type, u32 code),
	TP_ARGS(id, type, code),
	TP_STRUCT__entry(__field(u32, id)
			 __field(u32, type)
			 __field(u32, code)),
	TP_fast_assign(__entry->id = id;
		       __entry->type = type;
		       __entry->code = code;),
	TP_printk("id=%u type=%u code=%u", __entry->id, __entry->type, __entry->code)
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH core
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
