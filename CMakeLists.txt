cmake_minimum_required(VERSION 3.16...3.25)

# The header is the one place that states the version.
file(STRINGS include/bobbin.h version REGEX "^#define BOBBIN_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version REPLACE "^[^0-9]+([0-9]+).*" "\\1")
list(JOIN version . version)
project(bobbin VERSION ${version} DESCRIPTION "A thread pool and task runtime for C" LANGUAGES C)

find_package(Threads REQUIRED)
include(cmake/Library.cmake)

# Inside another project, bobbin is one target and nothing more.
if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    if(BUILD_SHARED_LIBS)
        bobbin_add_shared_library(bobbin)
    else()
        bobbin_add_static_library(bobbin)
    endif()
    add_library(bobbin::bobbin ALIAS bobbin)
    return()
endif()

option(BOBBIN_TESTS "Build the tests and the examples" ON)
option(BOBBIN_INTERFACE_ONLY "Of the tests and examples, build only tests/*_test.c and tests/os, as a cross build must" OFF)
option(BOBBIN_BENCH "Build the benchmark" OFF)
option(BOBBIN_WERROR "Make warnings errors" OFF)
set(BOBBIN_SANITIZE "" CACHE STRING "Sanitizers for everything, such as address,undefined or thread")
set(BOBBIN_TIMEOUT_SCALE 1 CACHE STRING "A whole number that multiplies each test's time limit")
include(cmake/Development.cmake)

bobbin_add_static_library(bobbin)
bobbin_add_shared_library(bobbin_shared OBJECTS_OF bobbin)
add_library(bobbin::bobbin ALIAS bobbin)

set(BOBBIN_REFERENCE ${PROJECT_BINARY_DIR}/reference)
add_custom_target(docs ${CMAKE_COMMAND} -DOUTPUT=${BOBBIN_REFERENCE} -P ${PROJECT_SOURCE_DIR}/cmake/Reference.cmake VERBATIM)
include(cmake/Install.cmake)

if(BOBBIN_TESTS)
    enable_testing()
    add_subdirectory(tests)
    if(NOT BOBBIN_INTERFACE_ONLY)
        add_subdirectory(examples)
    endif()
endif()
if(BOBBIN_BENCH)
    add_subdirectory(bench)
endif()
