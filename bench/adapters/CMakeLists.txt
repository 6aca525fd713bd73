# A program for each adapter, which times it beside the library's own threads. The target bench_adapters runs them.

include(${PROJECT_SOURCE_DIR}/tests/adapters/libraries.cmake)
foreach(name IN LISTS adapters)
    if(NOT ${name}_FOUND)
        list(APPEND commands COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${name} needs ${${name}_PACKAGE}")
        continue()
    endif()
    add_executable(bench_${name} ${name}.c race.c)
    target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(bench_${name} PRIVATE bobbin::bobbin ${${name}_TARGETS})
    list(APPEND commands COMMAND bench_${name})
endforeach()
add_custom_target(bench_adapters ${commands} USES_TERMINAL VERBATIM)
