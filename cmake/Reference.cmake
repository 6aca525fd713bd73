# Writes the reference as html/ and man3/, and fails on an undocumented entry:
#   cmake -DOUTPUT=/absolute/folder -P cmake/Reference.cmake
cmake_minimum_required(VERSION 3.16)

if(NOT IS_ABSOLUTE "${OUTPUT}")
    message(FATAL_ERROR "Name a folder with -DOUTPUT=/absolute/folder, before -P.")
endif()
find_program(doxygen doxygen)
if(NOT doxygen)
    message(FATAL_ERROR "The reference needs Doxygen.")
endif()

file(REMOVE_RECURSE "${OUTPUT}/html" "${OUTPUT}/man3")
file(MAKE_DIRECTORY "${OUTPUT}")
set(ENV{BOBBIN_REFERENCE} "${OUTPUT}")
execute_process(COMMAND ${doxygen} cmake/Doxyfile WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/.. RESULT_VARIABLE failed)
if(failed)
    message(FATAL_ERROR "Doxygen failed.")
endif()

# Doxygen makes a page for every field too, and names such as queue(3) belong to the system.
file(GLOB pages "${OUTPUT}/man3/*")
list(FILTER pages EXCLUDE REGEX "/bobbin[^/]*$")
file(REMOVE ${pages})
file(WRITE "${OUTPUT}/man3/bobbin.3" ".so man3/bobbin.h.3\n")
message("The reference is ${OUTPUT}/html/index.html. For a man page: man -M ${OUTPUT} bobbin_post")
