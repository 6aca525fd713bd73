# The library's own sources under the Relacy model checker. See checker.cpp for how they are joined to it.

if(BOBBIN_SANITIZE OR CMAKE_CROSSCOMPILING OR CMAKE_C_FLAGS MATCHES "-fsanitize|--coverage" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
    return()
endif()
find_path(RELACY_INCLUDE_DIR relacy/relacy.hpp)
if(NOT CMAKE_CXX_COMPILER OR NOT RELACY_INCLUDE_DIR)
    bobbin_skip_suite(model "g++ and relacy-dev")
    return()
endif()

add_library(model_checker STATIC checker.cpp)
target_include_directories(model_checker PRIVATE ..)
target_include_directories(model_checker SYSTEM PRIVATE ${RELACY_INCLUDE_DIR})
# Relacy replaces only the unsized operator delete, and switches stacks with a longjmp that fortification refuses.
target_compile_options(model_checker PRIVATE -O2 -fno-sized-deallocation -U_FORTIFY_SOURCE)

# Capacities are tiny, so that a few steps reach every edge. Nothing links the sanitizer's run-time library.
add_library(model_settings INTERFACE)
target_include_directories(model_settings INTERFACE . .. ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_compile_options(model_settings INTERFACE -fsanitize=thread -O1 -g -UNDEBUG)
target_compile_definitions(model_settings INTERFACE
    BOBBIN_ATOMICS="model_atomics.h" BOBBIN_FIRST_INDEX=0xfffffffeU
    malloc=model_malloc calloc=model_calloc realloc=model_realloc free=model_free
    DEQUE_BLOCK_JOBS=2U DEQUE_FIRST_MAP=1U GATE_CHUNK=2 HEAP_ALWAYS_MALLOC= LOCK_SPINS=1 LOT_BUCKET_BITS=1
    ROSTER_FIRST_SIZE=1)
target_link_libraries(model_settings INTERFACE model_checker -no-pie) # so that addr2line knows a race's addresses

file(GLOB protocols CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/sync/*.c)
file(GLOB cases CONFIGURE_DEPENDS *_test.c)
bobbin_add_suite(model SOURCES ${cases} kernel.c ${protocols} LIBRARY model_settings)

file(GLOB library CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*/*.c)
list(FILTER library EXCLUDE REGEX "/src/(os|algo)/[^/]*$")
file(GLOB cases CONFIGURE_DEPENDS pool/*_test.c)
bobbin_add_suite(model_pool SOURCES ${cases} pool/process.c kernel.c ${library} LIBRARY model_settings)
target_compile_options(model_pool_test PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/pool/thread_locals.h)
set_source_files_properties(kernel.c pool/process.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)

find_package(Python3 3.10 COMPONENTS Interpreter QUIET)
if(Python3_FOUND)
    bobbin_add_test(model.each_ordering_is_needed TIMEOUT 180
        COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/weaken.py $<TARGET_FILE:model_test>)
else()
    bobbin_skip_suite(model.each_ordering_is_needed "python3")
endif()
