find_package(MPI QUIET COMPONENTS C)
if(NOT (MPI_C_FOUND AND CMAKE_SYSTEM_NAME STREQUAL "Linux"))
    bobbin_skip_suite(mpi "libopenmpi-dev and Linux")
    return()
endif()

add_executable(mpi_primes primes.c)
target_link_libraries(mpi_primes PRIVATE bobbin::bobbin MPI::MPI_C)

set(run ${CMAKE_CURRENT_SOURCE_DIR}/test.sh ${MPIEXEC_EXECUTABLE} $<TARGET_FILE:mpi_primes>)
bobbin_add_test(mpi.one_rank_takes_every_cpu COMMAND ${run} 1 none)
bobbin_add_test(mpi.one_bound_rank_takes_its_cpu COMMAND ${run} 1 hwthread)
bobbin_add_test(mpi.bound_ranks_take_a_cpu_each COMMAND ${run} 2 hwthread:overload-allowed)
bobbin_add_test(mpi.unbound_ranks_share_the_cpus COMMAND ${run} 3 none)
