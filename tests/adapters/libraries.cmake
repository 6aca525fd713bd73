# The libraries that have adapters, for their tests and their benchmark. For each NAME in `adapters`: NAME_FOUND,
# NAME_PACKAGE and, if it was found, NAME_TARGETS.

set(adapters fftw jxl blosc2)
set(fftw_PACKAGE libfftw3-dev)
set(jxl_PACKAGE libjxl-dev)
set(blosc2_PACKAGE c-blosc2)

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
    pkg_check_modules(fftw QUIET IMPORTED_TARGET fftw3>=3.3.9)
    pkg_check_modules(jxl QUIET IMPORTED_TARGET libjxl libjxl_threads)
    pkg_check_modules(blosc2 QUIET IMPORTED_TARGET blosc2)
endif()
set(fftw_TARGETS fftw3_threads PkgConfig::fftw)
set(jxl_TARGETS PkgConfig::jxl)
set(blosc2_TARGETS PkgConfig::blosc2)
