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

# Those runtimes make these calls as well, some before they are ready to run a wrapper.
if(NOT BOBBIN_SANITIZE)
    bobbin_add_suite(faults_calls SOURCES calls_test.c)
    target_include_directories(faults_calls_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
    set(wrapped read writev pthread_getcpuclockid getrlimit sched_getaffinity sysconf pthread_attr_init
        pthread_attr_setstacksize)
    list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
    target_link_options(faults_calls_test PRIVATE ${wrapped})
endif()
