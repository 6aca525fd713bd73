# Guards the hot paths by instruction counts, which a busy machine does not change as it does timings.
# Each budget is about a quarter above what GCC and Clang give for x86-64, and includes the test's own loop and task.

if(BOBBIN_SANITIZE OR CMAKE_CROSSCOMPILING OR NOT CMAKE_BUILD_TYPE STREQUAL Release OR CMAKE_C_FLAGS MATCHES coverage
   OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 OR CMAKE_SIZEOF_VOID_P LESS 8)
    return()
endif()

find_program(VALGRIND valgrind)
include(CheckIncludeFile)
check_include_file(valgrind/callgrind.h HAVE_CALLGRIND_H)
if(NOT VALGRIND OR NOT HAVE_CALLGRIND_H)
    bobbin_skip_suite(instructions valgrind)
    return()
endif()

set(operations 50000)
add_executable(hot_paths hot_paths.c)
target_compile_definitions(hot_paths PRIVATE OPERATIONS=${operations})
target_link_libraries(hot_paths PRIVATE bobbin::bobbin)

function(budget case instructions)
    bobbin_add_test(instructions.${case} COMMAND ${CMAKE_COMMAND} -DVALGRIND=${VALGRIND} -DPROGRAM=$<TARGET_FILE:hot_paths>
        -DCASE=${case} -DOPERATIONS=${operations} -DBUDGET=${instructions} -P ${CMAKE_CURRENT_SOURCE_DIR}/count.cmake)
endfunction()

budget(post 105)
budget(run_posted 140)
budget(post_from_task 100)
budget(submit_and_wait 1250)
budget(join 48)
budget(small_loop 870)
