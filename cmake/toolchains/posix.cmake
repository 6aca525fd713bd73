# The plain POSIX back end of macOS and the BSDs, forced on Linux.
set(CMAKE_C_FLAGS_INIT -DBOBBIN_OS_POSIX)
