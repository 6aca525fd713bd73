# Fault injection: the linker sends the library's requests for memory, threads and descriptors through inject.c.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    return()
endif()

bobbin_add_suite(faults SOURCES faults_test.c inject.c scenario.c)
set(wrapped malloc calloc realloc posix_memalign free mmap munmap pthread_create pthread_join pthread_detach
    open eventfd close)
# A sanitizer's runtime that is linked statically calls these too, and cannot be refused.
if(NOT BOBBIN_SANITIZE)
    list(APPEND wrapped pthread_key_create pthread_setspecific pthread_atfork)
    target_compile_definitions(faults_test PRIVATE WRAP_THREAD_HOOKS)
endif()
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(faults_test PRIVATE ${wrapped})
