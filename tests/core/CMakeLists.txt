# The policies of src/core by themselves: no threads, and a simulated clock.

file(GLOB cases CONFIGURE_DEPENDS *_test.c)
bobbin_add_suite(core SOURCES ${cases} machine.c)
target_include_directories(core_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
