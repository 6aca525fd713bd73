# Metrics, traces and dumps, given to the programs that read them.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    return()
endif()

find_program(PROMTOOL promtool)
find_program(GDB gdb)
if(PROMTOOL AND GDB)
    bobbin_add_suite(observe_tools SOURCES tools_test.c)
    target_compile_definitions(observe_tools_test PRIVATE PROMTOOL="${PROMTOOL}" GDB="${GDB}")
else()
    bobbin_skip_suite(observe_tools "prometheus and gdb")
endif()

find_library(JANSSON_LIBRARY jansson)
find_path(JANSSON_INCLUDE_DIR jansson.h)
if(NOT (JANSSON_LIBRARY AND JANSSON_INCLUDE_DIR))
    bobbin_skip_suite(observe_trace libjansson-dev)
    return()
endif()
# Its own copy of the recorder takes the place of the library's, and is full at 1 MiB.
bobbin_add_suite(observe_trace SOURCES trace_test.c ${PROJECT_SOURCE_DIR}/src/sched/trace.c
    LIBRARY bobbin LIBRARIES ${JANSSON_LIBRARY})
target_compile_definitions(observe_trace_test PRIVATE TRACE_MOST_CHUNKS=16)
target_include_directories(observe_trace_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(observe_trace_test SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
