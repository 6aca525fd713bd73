# find_package(bobbin) gives bobbin::static and bobbin::shared, and bobbin::bobbin, which follows BUILD_SHARED_LIBS.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/bobbin-targets.cmake)

if(NOT TARGET bobbin::bobbin)
    add_library(bobbin::bobbin INTERFACE IMPORTED)
    if(BUILD_SHARED_LIBS)
        target_link_libraries(bobbin::bobbin INTERFACE bobbin::shared)
    else()
        target_link_libraries(bobbin::bobbin INTERFACE bobbin::static)
    endif()
endif()
