# One program for each peer, bench_NAME, so that a peer that spins never disturbs another. A peer that is not found
# gets no program, and run.py names it.

set(CMAKE_CXX_EXTENSIONS OFF)

add_library(bench_harness OBJECT harness.c system.c tally.c)
target_include_directories(bench_harness PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(bench_harness PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
# A tight loop that straddles two cache lines can take twice as long, which must not decide a row.
target_compile_options(bench_harness PUBLIC -falign-loops=32)
add_custom_target(bench_programs)

# add_peer(NAME SOURCE [LIBRARY ...])
function(add_peer name source)
    add_executable(bench_${name} peers/${source})
    target_link_libraries(bench_${name} PRIVATE bench_harness ${ARGN})
    add_dependencies(bench_programs bench_${name})
endfunction()

# add_installed_peer(NAME SOURCE HEADER [LIBRARY]), for a package that has no CMake files.
function(add_installed_peer name source header)
    find_path(${name}_INCLUDE ${header})
    if(ARGN)
        find_library(${name}_LIBRARY ${ARGN})
    endif()
    if(${name}_INCLUDE AND (NOT ARGN OR ${name}_LIBRARY))
        add_peer(${name} ${source} ${${name}_LIBRARY})
        target_include_directories(bench_${name} SYSTEM PRIVATE ${${name}_INCLUDE})
    endif()
endfunction()

add_peer(bobbin bobbin.c bobbin::bobbin)
add_peer(bobbin_shared bobbin.c bobbin_shared)
add_peer(mutex mutex.c)

add_executable(bench_compare compare.c)
target_link_libraries(bench_compare PRIVATE bench_harness)
add_custom_target(demo_compare bench_compare $<TARGET_FILE:bench_bobbin> $<TARGET_FILE:bench_mutex>
    USES_TERMINAL VERBATIM)

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    return()
endif()

add_library(bench_allocations MODULE count_allocations.c)
add_dependencies(bench_programs bench_allocations)

add_peer(serial serial.c)
add_peer(two_lock two_lock.c)
add_installed_peer(libuv libuv.c uv.h uv)
add_installed_peer(pthreadpool pthreadpool.c pthreadpool.h pthreadpool)
add_installed_peer(libdispatch libdispatch.c dispatch/dispatch.h dispatch)

find_package(OpenMP QUIET COMPONENTS C)
if(OpenMP_C_FOUND)
    add_peer(openmp openmp.c OpenMP::OpenMP_C)
endif()

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
    pkg_check_modules(GLIB QUIET IMPORTED_TARGET glib-2.0)
endif()
if(GLIB_FOUND)
    add_peer(glib glib.c PkgConfig::GLIB)
endif()

if(CMAKE_CXX_COMPILER)
    add_peer(bobbin_cpp bobbin.cpp bobbin::bobbin)
    add_peer(bobbin_cpp_shared bobbin.cpp bobbin_shared)
    add_installed_peer(moodycamel moodycamel.cpp concurrentqueue/blockingconcurrentqueue.h)
    add_installed_peer(asio asio.cpp asio/thread_pool.hpp)
    find_package(TBB 2021 CONFIG QUIET)
    if(TBB_FOUND)
        add_peer(tbb tbb.cpp TBB::tbb)
        # conda-forge's build needs the newer libstdc++ beside it, which the run path finds.
        target_link_options(bench_tbb PRIVATE LINKER:--allow-shlib-undefined)
    endif()
    find_package(Taskflow 4 CONFIG QUIET)
    if(Taskflow_FOUND)
        add_peer(taskflow taskflow.cpp Taskflow::Taskflow)
        target_compile_features(bench_taskflow PRIVATE cxx_std_20)
    endif()
endif()

# Rayon and .NET are built offline, from copies, so that their tools write nothing into the source tree.
set(BOBBIN_CRATES /usr/share/cargo/registry CACHE PATH "A folder of unpacked crates that holds Rayon")
find_program(CARGO cargo)
file(GLOB rayon RELATIVE ${BOBBIN_CRATES} ${BOBBIN_CRATES}/rayon-[0-9]*)
if(CARGO AND rayon)
    file(GLOB sources ${CMAKE_CURRENT_SOURCE_DIR}/peers/rayon/*)
    list(GET rayon -1 rayon)
    string(REPLACE rayon- "" rayon_version ${rayon})
    add_custom_command(OUTPUT bench_rayon
        COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/peers/rayon rayon
        COMMAND ${CMAKE_COMMAND} -E env RAYON_VERSION=${rayon_version}
            ${CARGO} build --quiet --release --offline --manifest-path rayon/Cargo.toml --target-dir rayon/target
            --config "source.crates-io.replace-with='packaged'" --config "source.packaged.directory='${BOBBIN_CRATES}'"
        COMMAND ${CMAKE_COMMAND} -E copy rayon/target/release/bench_rayon bench_rayon
        DEPENDS ${sources} VERBATIM)
    add_custom_target(bench_rayon_program DEPENDS bench_rayon)
    add_dependencies(bench_programs bench_rayon_program)
endif()

find_program(DOTNET dotnet PATH_SUFFIXES lib/dotnet)
if(DOTNET)
    file(GLOB sources ${CMAKE_CURRENT_SOURCE_DIR}/peers/dotnet/*)
    configure_file(peers/dotnet/launch.sh.in launch_dotnet @ONLY)
    add_custom_command(OUTPUT bench_dotnet
        COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/peers/dotnet dotnet
        COMMAND ${CMAKE_COMMAND} -E env DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1
            DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=false
            ${DOTNET} build dotnet --configuration Release --output dotnet/bin --source dotnet --verbosity quiet
            --disable-build-servers
        COMMAND ${CMAKE_COMMAND} -E copy launch_dotnet bench_dotnet
        DEPENDS ${sources} VERBATIM)
    add_custom_target(bench_dotnet_program DEPENDS bench_dotnet)
    add_dependencies(bench_programs bench_dotnet_program)
endif()

file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/compiler.txt
    "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}, ${CMAKE_BUILD_TYPE}")
add_custom_target(bench python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py ${CMAKE_CURRENT_BINARY_DIR}
    USES_TERMINAL VERBATIM)
add_dependencies(bench bench_programs)

# The way from a program to the chart still works. No figure is judged.
bobbin_add_test(bench.run COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py . loop_small -p serial -r 1 --json trial.json)
bobbin_add_test(bench.report COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/report.py trial.json --chart trial.svg)
set_tests_properties(bench.run PROPERTIES FIXTURES_SETUP trial)
set_tests_properties(bench.report PROPERTIES FIXTURES_REQUIRED trial)

bobbin_add_folders()
