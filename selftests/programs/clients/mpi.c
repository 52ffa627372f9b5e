// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * mpirun -n 2 mpi BAR INPUT OUTPUT
 *
 * The owner's window is the BAR, and the peer puts and gets. MPI itself aborts on an error.
 */
#include <err.h>

#include <mpi.h>

#include "files.h"

enum {
	OWNER,
	PEER
};

int main(int argc, char **argv)
{
	MPI_Aint exposed = 0;
	void *bar = NULL;
	MPI_Win window;
	int rank, size;

	if (argc != 4)
		errx(2, "arguments: BAR INPUT OUTPUT");
	size = file_size(argv[2]);

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == OWNER) {
		bar = map_file(argv[1], size);
		exposed = size;
	}
	MPI_Win_create(bar, exposed, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);

	MPI_Win_fence(0, window);
	if (rank == PEER)
		MPI_Put(map_file(argv[2], size), size, MPI_BYTE, OWNER, 0, size, MPI_BYTE, window);
	MPI_Win_fence(0, window);
	if (rank == PEER)
		MPI_Get(map_file(argv[3], size), size, MPI_BYTE, OWNER, 0, size, MPI_BYTE, window);
	MPI_Win_fence(0, window);

	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
