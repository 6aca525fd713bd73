# A sanitizer's own memory would swamp the figures.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT BOBBIN_SANITIZE)
    bobbin_add_suite(scale SOURCES scale_test.c)
endif()
