# Each function named test_* in cases.sh is a test of examples/minimake.c.

set(script ${CMAKE_CURRENT_SOURCE_DIR}/cases.sh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
file(STRINGS ${script} cases REGEX "^test_[a-z_]+\\(\\)")
list(TRANSFORM cases REPLACE "^test_([a-z_]+).*" "\\1")
foreach(case IN LISTS cases)
    bobbin_add_test(minimake.${case} COMMAND bash ${script} $<TARGET_FILE:minimake> ${case})
endforeach()
