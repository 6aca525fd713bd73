# Each way of getting bobbin into a program, tried from a folder outside the checkout.

# An instrumented library is not what users get, and the cases inspect ELF files.
if(BOBBIN_SANITIZE OR APPLE OR WIN32 OR CMAKE_CROSSCOMPILING)
    return()
endif()

# add_way_in(CASE [tool ...]): a case of ways_in.sh, and the programs that it needs.
function(add_way_in case)
    foreach(tool bash ${ARGN})
        find_program(BOBBIN_PATH_OF_${tool} ${tool})
        if(NOT BOBBIN_PATH_OF_${tool})
            bobbin_skip_suite(packaging.${case} ${tool})
            return()
        endif()
    endforeach()
    bobbin_add_test(packaging.${case} TIMEOUT 180
        COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/ways_in.sh ${case} ${PROJECT_BINARY_DIR} ${PROJECT_VERSION})
    set_tests_properties(packaging.${case} PROPERTIES ENVIRONMENT CC=${CMAKE_C_COMPILER})
endfunction()

add_way_in(find_package)
add_way_in(pkg_config pkg-config)
add_way_in(fetch_content git)
add_way_in(add_subdirectory c++)
add_way_in(two_files make)
add_way_in(deb dpkg-shlibdeps file)
add_way_in(source_archive make)
add_way_in(exports)
add_way_in(strict_header c++)
add_way_in(ctypes python3)
add_way_in(man_pages doxygen man)
add_way_in(undocumented_entry doxygen)

# Never built: this only tells the linter how the program is compiled.
add_executable(packaging_consumer EXCLUDE_FROM_ALL consumer/main.c)
target_link_libraries(packaging_consumer PRIVATE bobbin::bobbin)
