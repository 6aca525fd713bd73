#!/bin/sh
# Checks the wordcount example against wc. Usage: compare.sh WORDCOUNT CASE
set -eu
export LC_ALL=C POSIXLY_CORRECT=1
wordcount=$1
scratch=$(mktemp -d)
trap 'chmod -R u+rwx "$scratch"; rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir tree

expect() {
    [ "$1" = "$2" ] && return
    printf 'expected: %s\n     got: %s\n' "$2" "$1" >&2
    exit 1
}

# Versions of wc disagree on whether bytes that cannot be printed make a word.
rule=--
[ "$(printf '\001' | wc -w)" -eq 0 ] || rule=-a

wc_totals() {
    find -H "$@" -type f -exec sh -c 'for file; do wc <"$file"; done' sh {} + |
        awk '{ l += $1; w += $2; b += $3 } END { printf "%d lines, %d words, %d bytes in %d files", l, w, b, NR }'
}

agrees() {
    totals=$(wc_totals "$@")
    for cpus in 1 2 8; do
        counted=$(BOBBIN_CPUS=$cpus "$wordcount" "$rule" "$@")
        expect "$counted" "$totals"
    done
}

# fails_with STATUS MESSAGE COMMAND...: leaves the command's output in the file `out`.
fails_with() {
    wanted=$1 message=$2 status=0
    shift 2
    "$@" >out 2>err || status=$?
    expect "$status" "$wanted"
    grep -qF "$message" err || expect "$(cat err)" "$message"
}

repeat() {
    head -c "$1" /dev/zero | tr '\0' "$2"
}

# Root reads any file until it gives up its capabilities.
unprivileged() {
    if [ "$(id -u)" -eq 0 ]; then setpriv --bounding-set=-all --inh-caps=-all "$@"; else "$@"; fi
}

case $2 in
text)
    agrees tree
    for folder in a a/b a/b/c 'with space' .hidden; do
        mkdir "tree/$folder"
        for lines in 0 1 17 3000; do seq -f 'line %g of  a	file' 1 "$lines" >"tree/$folder/$lines.txt"; done
    done
    printf 'no newline at the end' >"tree/$(printf 'new\nline')"
    printf 'dos\r\nform\ffeed\vtab caf\303\251 \346\227\245\n' >tree/-%s
    agrees tree
    agrees tree/a/ tree/.hidden/17.txt
    ;;
binary)
    for byte in $(seq 0 255); do
        escape=\\0$(printf %o "$byte")
        printf '%b a%bb %b' "$escape" "$escape" "$escape" >"tree/$byte"
    done
    cp "$wordcount" tree/program
    seq 300000 | gzip -1 >tree/noise
    agrees tree
    printf '\001 a\001b \377' >sample
    expect "$("$wordcount" sample)" '0 lines, 1 words, 7 bytes in 1 files'
    expect "$("$wordcount" -a sample)" '0 lines, 3 words, 7 bytes in 1 files'
    ;;
large)
    # Words, gaps and unprintable runs that end at, just before and just after the edges of blocks.
    for size in 65535 65536 65537 262143 262144 262145; do
        { repeat $size x && repeat $size ' ' && echo y; } >"tree/gap$size"
        { printf x && repeat $size '\001' && printf 'y ' && repeat $size '\001' && printf z; } >"tree/unprintable$size"
        repeat $size x >"tree/word$size"
    done
    seq 500000 >tree/numbers
    agrees tree
    ;;
links)
    echo 'counted once' >tree/file
    ln -s . tree/loop
    ln -s file tree/alias
    ln -s nowhere tree/dangling
    ln -s tree entrance
    mkfifo tree/fifo
    expect "$("$wordcount" entrance)" '1 lines, 2 words, 13 bytes in 1 files'
    ;;
errors)
    echo 'still counted' >tree/file
    fails_with 1 'wordcount: missing: No such file' "$wordcount" missing
    fails_with 1 'wordcount: /dev/null: Not a regular file' "$wordcount" /dev/null
    fails_with 2 'usage: wordcount' "$wordcount" -x
    fails_with 1 'BOBBIN_CPUS' env BOBBIN_CPUS=many "$wordcount" tree
    mkdir -m 0 tree/locked
    echo secret >tree/secret
    chmod 0 tree/secret
    for name in locked secret; do
        fails_with 1 "wordcount: tree/$name: Permission denied" unprivileged "$wordcount" tree
        expect "$(cat out)" '1 lines, 2 words, 14 bytes in 1 files'
    done
    ;;
*) expect "$2" 'the name of a case' ;;
esac
