# Counts cache traffic and searching on a simulated machine with a core for each thread.

if(BOBBIN_SANITIZE OR CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    return()
endif()

bobbin_add_variant(bobbin_traffic DEFINITIONS BOBBIN_ATOMICS="traffic_atomics.h")
bobbin_add_suite(traffic SOURCES traffic_test.c cores.c lines.c LIBRARY bobbin_traffic)
foreach(call now_ns yield futex_wait futex_wake thread_start thread_join probe_cpu_ns probe_state)
    target_link_options(traffic_test PRIVATE LINKER:--wrap=bobbin__os_${call})
endforeach()
