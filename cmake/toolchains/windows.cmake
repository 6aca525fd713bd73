# 64-bit Windows, built with MinGW-w64 and run under Wine.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-win32)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

# The tests use winpthreads; the library does not. Linked statically, they need no DLL beside them.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static -pthread")
