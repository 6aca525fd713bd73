# Linux with musl, through the wrapper in Debian's musl-tools.
set(CMAKE_C_COMPILER musl-gcc)
