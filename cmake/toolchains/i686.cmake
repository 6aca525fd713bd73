# 32-bit x86 Linux, which an x86-64 kernel runs directly. Its time_t is wider than the one that futex(2) takes.
set(CMAKE_C_COMPILER i686-linux-gnu-gcc)
set(CMAKE_C_FLAGS_INIT "-D_TIME_BITS=64 -D_FILE_OFFSET_BITS=64")
