# How bobbin lives in someone else's process, on Linux.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    return()
endif()

set(suites exit idle inherit signal stderr thread_exit)
# The sanitizers' runtimes need /proc and terabytes of address space, hold on to freed memory, and do not survive a
# fork while other threads run.
if(NOT BOBBIN_SANITIZE)
    list(APPEND suites fork fork_return limits memory)
    execute_process(COMMAND sh -c "chroot / true || unshare -Ur chroot / true"
        RESULT_VARIABLE cannot_chroot OUTPUT_QUIET ERROR_QUIET)
    if(cannot_chroot)
        bobbin_skip_suite(host_no_proc "root or user namespaces")
    else()
        list(APPEND suites no_proc)
    endif()
endif()
foreach(name IN LISTS suites)
    bobbin_add_suite(host_${name} SOURCES ${name}_test.c)
endforeach()

bobbin_add_suite(host_dlclose SOURCES dlclose_test.c LIBRARIES ${CMAKE_DL_LIBS})
target_compile_definitions(host_dlclose_test PRIVATE SHARED_LIBRARY="$<TARGET_FILE:bobbin_shared>")
foreach(library bobbin bobbin_shared)
    add_library(plugin_with_${library} MODULE plugin.c)
    target_link_libraries(plugin_with_${library} PRIVATE ${library})
    add_dependencies(host_dlclose_test plugin_with_${library})
    string(TOUPPER plugin_with_${library} macro)
    target_compile_definitions(host_dlclose_test PRIVATE ${macro}="$<TARGET_FILE:plugin_with_${library}>")
endforeach()
