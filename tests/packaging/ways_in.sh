#!/usr/bin/env bash
# Usage: ways_in.sh CASE BUILD_FOLDER VERSION
# Each case gets bobbin as a user would, in an empty folder outside the checkout.
set -euo pipefail

build=$2
version=$3
here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
soname=libbobbin.so.${version%%.*}
strict=(-Wall -Wextra -pedantic -Werror)
: "${CC:=cc}"
unset DESTDIR MAKEFLAGS CFLAGS CXXFLAGS CMAKE_BUILD_TYPE

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -R "$here/consumer" .

fail() {
    echo "failed: $*" >&2
    exit 1
}

# check_program PROGRAM static|shared
check_program() {
    local answer linkage=static
    answer=$("$1")
    [[ $answer == 6765 ]] || fail "$1 answered $answer"
    if [[ $(readelf -d "$1") == *"[$soname]"* ]]; then linkage=shared; fi
    [[ $linkage == "$2" ]] || fail "$1 is linked to the $linkage library"
}

# check_cmake_consumer static|shared CMAKE_ARGUMENT...
check_cmake_consumer() {
    local linkage=$1 shared=OFF
    shift
    if [[ $linkage == shared ]]; then shared=ON; fi
    cmake -S consumer -B "$linkage" -DBUILD_SHARED_LIBS=$shared -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "$@"
    cmake --build "$linkage"
    check_program "$linkage/consumer" "$linkage"
    [[ $(cd "$linkage" && ctest -N) == *"Total Tests: 0"* ]] || fail "bobbin added tests"
    local command
    command=$(grep '"command".*consumer/main\.c' "$linkage/compile_commands.json")
    [[ ! $command =~ \ -[DOWf]|\ -std|/src\  ]] || fail "bobbin added flags: $command"
}

# Installs into one folder and moves it to `prefix`, since nothing may depend on where it was put.
install_and_move() {
    cmake --install "$build" --prefix "$scratch/first"
    mv first prefix
    libdir=$(dirname "$(find "$scratch/prefix" -name libbobbin.a)")
}

# Unpacks the source archive into the folder `source`.
unpack_sources() {
    cpack --config "$build/CPackSourceConfig.cmake" -B "$scratch"
    tar -xzf "bobbin-$version.tar.gz"
    mv "bobbin-$version" source
}

declared_names() {
    "$CC" -E -P "$root/include/bobbin.h" | grep -v '^ *typedef' |
        grep -oE 'bobbin_[a-z_]+\(|extern .*bobbin_[a-z_]+;' |
        grep -oE 'bobbin_[a-z_]+[(;]' | tr -d '(;' | grep -v '_inline$' | sort -u
}

# Fails if an object or archive defines a global name that could clash with one of the user's.
check_namespace() {
    local strangers
    strangers=$(nm -g --defined-only "$1" | awk 'NF == 3 && $3 !~ /^(bobbin_|__|DW\.ref\.)/ { print $3 }')
    [[ -z $strangers ]] || fail "$1 defines $strangers"
}

case_find_package() {
    install_and_move
    diff -r "$root/include" prefix/include
    check_cmake_consumer static -DCMAKE_PREFIX_PATH="$scratch/prefix" -DVERSION="$version"
    check_cmake_consumer shared -DCMAKE_PREFIX_PATH="$scratch/prefix"
}

case_pkg_config() {
    install_and_move
    export PKG_CONFIG_PATH=$libdir/pkgconfig
    pkg-config --exact-version="$version" bobbin
    local flags
    read -ra flags < <(pkg-config --cflags --libs bobbin)
    "$CC" consumer/main.c "${flags[@]}" -o shared
    LD_LIBRARY_PATH=$libdir check_program ./shared shared
    read -ra flags < <(pkg-config --static --cflags --libs bobbin)
    "$CC" -static consumer/main.c "${flags[@]}" -o static
    check_program ./static static
}

case_fetch_content() {
    unpack_sources
    export GIT_CONFIG_GLOBAL=/dev/null
    git -C source init -q
    git -C source add .
    git -C source -c user.name=test -c user.email=test@example.com commit -qm "Release"
    git -C source tag release
    check_cmake_consumer static -DFROM_GIT="file://$scratch/source"
    grep -q -- '"command".* -O3 .*/src/' static/compile_commands.json || fail "the library is not optimised"
}

case_add_subdirectory() {
    check_cmake_consumer shared -DFROM_FOLDER="$root" -DLANGUAGE=CXX
}

case_two_files() {
    unpack_sources
    make -C source dist
    cp source/dist/bobbin.{c,h} .
    rm -r source
    "$CC" -c bobbin.c
    "$CC" -std=c11 -Wall -Wextra -Werror -fsyntax-only bobbin.c
    check_namespace bobbin.o
    "$CC" -I. consumer/main.c bobbin.o -pthread -o program
    check_program ./program static
}

case_deb() {
    cpack --config "$build/CPackConfig.cmake" -G DEB -B "$scratch"
    [[ $(dpkg-deb --field bobbin_"$version"_*.deb Depends) == libc6* ]] || fail "the package does not depend on libc"
    dpkg-deb --extract bobbin_"$version"_*.deb unpacked
    check_cmake_consumer static -DCMAKE_PREFIX_PATH="$scratch/unpacked/usr"
    check_cmake_consumer shared -DCMAKE_PREFIX_PATH="$scratch/unpacked/usr"
}

# With no C++ compiler, too.
case_source_archive() {
    unpack_sources
    [[ -z $(find source -name .git -o -name CMakeCache.txt) ]] || fail "the archive holds more than sources"
    CXX=false make -C source install BUILD=build JOBS=1 DESTDIR="$scratch/staged" CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=Debug
    check_cmake_consumer static -DCMAKE_PREFIX_PATH="$scratch/staged/usr/local"
}

case_exports() {
    local library=$build/$soname
    [[ $(readelf -d "$library") == *"soname: [$soname]"* ]] || fail "the soname is not $soname"
    nm -D --defined-only "$library" | awk '$2 != "A" { print $3 }' >exported
    if grep -v '@@BOBBIN_' exported; then fail "those exports have no version"; fi
    diff <(declared_names) <(sed 's/@.*//' exported | sort) || fail "the header (<) and the exports (>) differ"
    readelf -rW "$library" >relocations
    if grep -E 'JU?MP_SLOT.* bobbin_' relocations; then fail "those calls go through the PLT"; fi
    check_namespace "$build/libbobbin.a"
}

case_strict_header() {
    local compiler inlining
    for compiler in "$CC -std=c99" "$CC -std=c11" "c++ -std=c++17 -x c++"; do
        for inlining in -UBOBBIN_NO_INLINE -DBOBBIN_NO_INLINE; do
            $compiler "${strict[@]}" $inlining -O2 -I"$root/include" consumer/main.c -x none "$build/$soname" -o program
            LD_LIBRARY_PATH=$build check_program ./program shared
        done
    done
}

case_ctypes() {
    python3 "$here/drive.py" "$build/$soname"
}

case_man_pages() {
    cmake -DOUTPUT="$scratch/reference" -P "$root/cmake/Reference.cmake"
    [[ $(man -M "$scratch/reference" bobbin_post) == *"bobbin_post (bobbin_pool"* ]] || fail "man bobbin_post"
    local name
    for name in bobbin $(declared_names | grep -vx bobbin_plain_joins); do
        [[ -f reference/man3/$name.3 ]] || fail "$name has no page"
    done
    [[ -z $(find reference/man3 -type f ! -name 'bobbin*') ]] || fail "some pages take names that are not bobbin's"
}

case_undocumented_entry() {
    cp -R "$root/cmake" "$root/include" .
    echo 'int bobbin_mystery(void);' >>include/bobbin.h
    if cmake -DOUTPUT="$scratch/reference" -P cmake/Reference.cmake 2>errors; then fail "the reference was made"; fi
    grep 'bobbin_mystery.*not documented' errors
}

"case_$1"
