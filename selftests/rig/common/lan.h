/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Three soft devices on one bridged subnet, whose traffic really crosses their links. */
#ifndef TESTS_LAN_H
#define TESTS_LAN_H

/* Devices and interfaces are lan1 to lan3, at 10.77.0.1 to 3. Routing prefers lan1. */
void lan_up(const char *driver);
void lan_down(void);
long long lan_packets_sent(int number);
/* Loses all that lan2 and lan3 send for a moment, and returns at once. */
void lan_black_out(void);
long long lan_packets_lost(void);

#endif
