/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The kernel's fail-nth: the Nth allocation or user copy of this thread fails. */
#ifndef TESTS_FAULTS_H
#define TESTS_FAULTS_H

#include <stdbool.h>

/* Skips the test if the kernel cannot inject faults. */
void faults_prepare(void);
/* Spares one function of the kernel's own, and all that it calls. NULL spares none. */
void faults_spare(const char *function);
void fault_arm(int nth);
/* Returns whether the fault was reached. */
bool fault_disarm(void);

#endif
