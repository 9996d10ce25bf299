"""The mpi4py counterpart of hello.ts."""

from mpi4py import MPI

print(f"rank {MPI.COMM_WORLD.rank} of {MPI.COMM_WORLD.size}")
