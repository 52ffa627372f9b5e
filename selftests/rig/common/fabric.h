/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The test fabric, OpenSM on it, and a MAD agent with which to cause events. */
#ifndef TESTS_FABRIC_H
#define TESTS_FABRIC_H

#include <infiniband/annex.h>
#include <rdma/ib_utrap.h>

#include "selftests/rig/common/machine.h"

#define NR_HCAS 4
#define METHOD_SET 0x02
#define METHOD_REPORT 0x06
#define METHOD_GET_RESPONSE 0x81
#define METHOD_REPORT_RESPONSE 0x86

/* See fabric_main.c. */
__attribute__((format(printf, 1, 2))) void fabric_command(const char *format, ...);
int sa_requests_of(int hca);
int losses_to_come(int hca);
union ibv_gid gid_of_hca(int hca);
int lid_of_hca(int hca);
int sm_lid_of_hca(int hca);
/* Also has the SM sweep, since it ignores a switch's trap that comes too often. */
void set_link(int hca, bool up, int sm);

/* @options are lines of opensm.conf. Returns its PID. */
int opensm_launch(int hca, const char *options);
void opensm_reconfigure(int pid, int hca, const char *options);
/* As opensm_launch(), and waits until all ports are active and the SA answers. */
int opensm_start(int hca, const char *options);
void opensm_kill(int pid);
void opensm_kill_all(void);
/* Leaves all ports active, and no SM running. */
void fabric_activate(void);
/* How many InformInfo records saquery shows. */
int sa_records(void);

struct agent {
	int hca;
	int fd;
	int id;
};

/* Needs root. With @takes_reports it claims the port's Reports, and returns fd -1 if it cannot. */
struct agent agent_open(int hca, bool takes_reports);
void agent_close(struct agent *agent);
void agent_send(struct agent *agent, int lid, const uint8_t mad[256]);
bool agent_receive(struct agent *agent, uint8_t mad[256], int timeout_ms);

union ibv_gid group_gid(uint32_t number);
/* These try until the SA agrees. */
void join_group(struct agent *agent, uint32_t number);
void leave_group(struct agent *agent, uint32_t number);
void make_report(uint8_t mad[256], uint32_t tid, uint16_t trap, const union ibv_gid *gid);

int open_traps_of(const char *device);
int open_hca_traps(int hca);
/* Opens, subscribes, and waits until that is in force. */
int subscriber(int hca, uint32_t trap);
bool next_notice(int fd, struct ibx_notice *notice, int timeout_ms);
void expect_trap(int fd, uint16_t trap, union ibv_gid gid);
void expect_missed(int fd);
/* For longer than OpenSM goes on retrying. */
void expect_silence(int fd);

#endif
