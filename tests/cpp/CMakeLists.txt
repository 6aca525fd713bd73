if(NOT CMAKE_CXX_COMPILER)
    bobbin_skip_suite(cpp "g++")
    return()
endif()

bobbin_add_suite(cpp SOURCES tasks_test.cpp parallel_test.cpp)

# Under AddressSanitizer the library allocates each record on purpose.
if(NOT BOBBIN_SANITIZE MATCHES address)
    bobbin_add_suite(cpp_malloc SOURCES malloc_test.cpp)
    target_link_options(cpp_malloc_test PRIVATE LINKER:--wrap=_Znwm
                        LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=posix_memalign)
endif()

find_path(ASIO_INCLUDE_DIR asio.hpp)
if(ASIO_INCLUDE_DIR)
    bobbin_add_suite(asio SOURCES asio_test.cpp)
    target_include_directories(asio_test SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
    if(BOBBIN_SANITIZE MATCHES thread) # GCC cannot instrument the bare fences that Asio puts round a handler.
        target_compile_definitions(asio_test PRIVATE ASIO_DISABLE_FENCED_BLOCK)
    endif()
else()
    bobbin_skip_suite(asio "libasio-dev")
endif()
