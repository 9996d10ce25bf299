"""The mpi4py baseline of four cases in ../cases/, timed by the method of ../harness/timing.ts.

Usage: mpiexec -n 2 python cases.py [SUBSTRING]. Prints "name<TAB>nanoseconds" per case.
"""

import sys
from statistics import median

import numpy
from mpi4py import MPI

BATCH_COUNT = 5
BATCH_SECONDS = 0.02
MIN_BATCH_SECONDS = 0.015
SMALL_OBJECT = {"id": 7, "name": "task", "weight": 0.5}

world = MPI.COMM_WORLD
rank = world.rank
peer = 1 - rank
name_filter = sys.argv[1] if len(sys.argv) > 1 else ""
src = numpy.ones(1)
dst = numpy.ones(1)
win = MPI.Win.Allocate(64, 8, comm=world)


def repeat_pingpong(iterations):
    for _ in range(iterations):
        if rank == 0:
            world.Send(src, 1, 0)
        world.Recv(dst, peer, 0)
        if rank == 1:
            world.Send(src, 0, 0)


def repeat_object_pingpong(iterations):
    for _ in range(iterations):
        if rank == 0:
            world.send(SMALL_OBJECT, 1, 0)
        world.recv(None, peer, 0)
        if rank == 1:
            world.send(SMALL_OBJECT, 0, 0)


def repeat_put(iterations):
    if rank != 0:
        return
    win.Lock(1, MPI.LOCK_SHARED)
    for _ in range(iterations):
        win.Put(src, 1)
        win.Flush(1)
    win.Unlock(1)


def repeat_allreduce(iterations):
    for _ in range(iterations):
        world.Allreduce(src, dst, MPI.SUM)


def time_slowest_rank(loop, iterations):
    world.Barrier()
    start = MPI.Wtime()
    loop(iterations)
    return world.allreduce(MPI.Wtime() - start, MPI.MAX)


def measure_seconds_per_iteration(loop):
    iterations = 1
    while True:
        if time_slowest_rank(loop, iterations) >= BATCH_SECONDS:
            batch_seconds = []
            while (seconds := time_slowest_rank(loop, iterations)) >= MIN_BATCH_SECONDS:
                batch_seconds.append(seconds)
                if len(batch_seconds) == BATCH_COUNT:
                    return median(batch_seconds) / iterations
        iterations *= 2


def run_case(operation, payload_bytes, loop, operations_per_iteration=1):
    name = f"{operation}/{payload_bytes}/n{world.size}"
    if name_filter not in name:
        return
    loop(1)
    seconds = measure_seconds_per_iteration(loop) / operations_per_iteration
    if rank == 0:
        print(f"{name}\t{seconds * 1e9:.1f}", flush=True)


run_case("pingpong", 8, repeat_pingpong, 2)
run_case("object-pingpong", 0, repeat_object_pingpong, 2)
run_case("put", 8, repeat_put)
run_case("allreduce", 8, repeat_allreduce)
win.Free()
