# The random programs of ../property, on a build of the library that pauses at random before its atomic steps.

bobbin_add_variant(bobbin_chaos DEFINITIONS BOBBIN_ATOMICS="chaos_atomics.h")
bobbin_add_suite(chaos SOURCES chaos_test.c chaos.c LIBRARY random_programs LIBRARIES bobbin_chaos)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    add_executable(soak_runner soak.c chaos.c)
    target_link_libraries(soak_runner PRIVATE bobbin_check random_programs bobbin_chaos)
    add_custom_target(soak soak_runner USES_TERMINAL VERBATIM)
endif()
