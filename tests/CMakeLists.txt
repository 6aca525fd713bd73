# Each NAME_test.c here is a suite that needs only the public header. A suite that needs more has a folder of its own.

add_library(bobbin_check OBJECT check.c)
target_include_directories(bobbin_check PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
if(CMAKE_CROSSCOMPILING_EMULATOR)
    target_compile_definitions(bobbin_check PUBLIC EMULATED=1) # for SCALED()
endif()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c)
foreach(source IN LISTS suites)
    string(REGEX REPLACE "_test\\.c$" "" name ${source})
    bobbin_add_suite(${name} SOURCES ${source})
endforeach()

if(BOBBIN_INTERFACE_ONLY)
    add_subdirectory(os)
else()
    bobbin_add_folders()
endif()
