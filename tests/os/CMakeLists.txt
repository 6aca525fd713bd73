# The os layer by itself. These suites are plain C, so they run on every platform that they apply to.

include_directories(${PROJECT_SOURCE_DIR}/src)

bobbin_add_suite(os SOURCES layer_test.c)
# The rest need the --wrap of an ELF linker.
if(WIN32 OR APPLE)
    return()
endif()

add_library(os_plugin MODULE plugin.c)
target_link_libraries(os_plugin PRIVATE bobbin::bobbin)
bobbin_add_suite(os_posix SOURCES posix_test.c LIBRARIES ${CMAKE_DL_LIBS} -Wl,--wrap=pthread_key_create)
target_compile_definitions(os_posix_test PRIVATE PLUGIN_PATH="$<TARGET_FILE:os_plugin>")
add_dependencies(os_posix_test os_plugin)
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR CMAKE_C_FLAGS MATCHES BOBBIN_OS_POSIX)
    return()
endif()

bobbin_add_suite(os_linux SOURCES linux_test.c
    LIBRARIES -Wl,--wrap=sched_getaffinity,--wrap=open,--wrap=open64,--defsym=__wrap_open64=__wrap_open)
bobbin_add_suite(os_cgroup SOURCES cgroup_test.c)

# A fuzzer for each kind of text that the library parses. The tests are short runs from a fixed seed.
# For a long run, give the program a copy of its folder in seeds/, and -dict=fuzz.dict.
if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang OR BOBBIN_SANITIZE MATCHES thread)
    return()
endif()
set_source_files_properties(../check.c PROPERTIES COMPILE_DEFINITIONS main=check_main) # libFuzzer has its own
function(add_fuzzer name runs)
    add_executable(${name}_fuzz ${name}_fuzz.c ../check.c ${ARGN})
    target_include_directories(${name}_fuzz PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
    set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
    target_compile_options(${name}_fuzz PRIVATE ${sanitize})
    target_link_libraries(${name}_fuzz PRIVATE ${sanitize} bobbin::bobbin)
    file(GLOB seeds ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name}/*)
    list(JOIN seeds , seeds)
    bobbin_add_test(fuzz.${name} COMMAND ${name}_fuzz -seed=1 -runs=${runs} -max_len=9000 -verbosity=0
        -dict=${CMAKE_CURRENT_SOURCE_DIR}/fuzz.dict -seed_inputs=${seeds})
endfunction()
add_fuzzer(cgroup 10000 ${PROJECT_SOURCE_DIR}/src/os/cgroup_linux.c ${PROJECT_SOURCE_DIR}/src/os/text_linux.c)
add_fuzzer(stat 100000 ${PROJECT_SOURCE_DIR}/src/os/probe_posix.c)
add_fuzzer(cpus 100000 ${PROJECT_SOURCE_DIR}/src/core/settings.c)
