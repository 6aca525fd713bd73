# How the library is compiled, in each of its forms.

file(GLOB BOBBIN_SOURCES CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*/*.c)

set(BOBBIN_SYSTEM_LIBRARIES ${CMAKE_DL_LIBS})
if(WIN32)
    list(APPEND BOBBIN_SYSTEM_LIBRARIES synchronization)
elseif(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|i.86|aarch64|arm64)$")
    list(APPEND BOBBIN_SYSTEM_LIBRARIES m) # for <fenv.h>
endif()

function(bobbin_configure_library target)
    set_target_properties(${target} PROPERTIES
        C_STANDARD 11
        C_STANDARD_REQUIRED ON
        C_VISIBILITY_PRESET hidden
        POSITION_INDEPENDENT_CODE ON)
    target_include_directories(${target}
        PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
    target_link_libraries(${target} PUBLIC Threads::Threads PRIVATE ${BOBBIN_SYSTEM_LIBRARIES})
    # A project that names no build type still gets a fast pool.
    target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O3>)
    target_compile_definitions(${target} PRIVATE $<$<CONFIG:>:NDEBUG>)
    if(NOT APPLE AND NOT WIN32)
        target_compile_options(${target} PRIVATE -fno-semantic-interposition)
    endif()
endfunction()

function(bobbin_add_static_library target)
    add_library(${target} STATIC ${BOBBIN_SOURCES})
    bobbin_configure_library(${target})
endfunction()

# bobbin_add_shared_library(TARGET [OBJECTS_OF static_target])
function(bobbin_add_shared_library target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" OBJECTS_OF "")
    # A DLL marks its exports as it compiles, so it cannot share objects.
    if(arg_OBJECTS_OF AND NOT WIN32)
        add_library(${target} SHARED $<TARGET_OBJECTS:${arg_OBJECTS_OF}>)
        add_dependencies(${target} ${arg_OBJECTS_OF})
    else()
        add_library(${target} SHARED ${BOBBIN_SOURCES})
    endif()
    bobbin_configure_library(${target})
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME bobbin
        VERSION ${PROJECT_VERSION}
        SOVERSION ${PROJECT_VERSION_MAJOR}
        DEFINE_SYMBOL BOBBIN_BUILDING_DLL
        LINKER_LANGUAGE C)
    if(NOT APPLE AND NOT WIN32)
        # -Bsymbolic-functions keeps the library's calls to itself out of the PLT.
        set(exports ${PROJECT_SOURCE_DIR}/cmake/bobbin.map)
        target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions LINKER:--version-script=${exports})
        set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
    endif()
endfunction()
