#!/usr/bin/env bash
# Runs the example on this machine, and checks the count and the size of each rank's pool.
# usage: test.sh MPIRUN PROGRAM RANKS BINDING
set -euo pipefail
mpirun=$1 program=$2 ranks=$3 binding=$4

# Open MPI refuses root unless told, and containers often have no other user.
((EUID != 0)) || export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# Open MPI itself leaks, and takes its own locks in more than one order.
export ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=detect_deadlocks=0
# Above any binding, so that a cgroup quota does not hide what the example works out.
export BOBBIN_CPUS=1024

cpus=1
if [[ $binding == none ]]; then
    cpus=$(($(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc) / ranks))
    ((cpus > 0)) || cpus=1
fi

output=$("$mpirun" -np "$ranks" --host "localhost:$ranks" --oversubscribe --bind-to "$binding" \
    --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 "$program" 200000)
echo "$output"
grep -qx "17984 primes below 200000" <<<"$output"
[[ $(grep -c "^rank [0-9]*: cpus $cpus," <<<"$output") == "$ranks" ]]
