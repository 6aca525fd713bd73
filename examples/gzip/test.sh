#!/bin/sh
# Usage: test.sh PGZIP
set -eu
pgzip=$1
dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
cd "$dir"

# fails_with TEXT COMMAND...
fails_with() {
    text=$1
    shift
    if "$@" 2>errors || ! grep -q "$text" errors; then
        echo "expected a failure that says '$text' from: $*" >&2
        exit 1
    fi
}

seq 400000 >text
gzip -1 <text >noise
for size in 0 1 131071 131072 131073; do
    head -c $size text >"first$size"
done
for cpus in 1 5; do
    for file in text noise first*; do
        BOBBIN_CPUS=$cpus "$pgzip" -1 "$file" >"$file.$cpus.gz" 2>errors
        test ! -s errors
        gzip -dc "$file.$cpus.gz" >restored
        cmp restored "$file"
    done
    rm first*.gz
done
cmp text.1.gz text.5.gz

# From a pipe, and within 1% of gzip's size.
seq 400000 | "$pgzip" >piped.gz
gzip -dc piped.gz >restored
cmp restored text
test "$(wc -c <piped.gz)" -le $(($(gzip <text | wc -c) * 101 / 100))

fails_with 'missing: No such file' "$pgzip" missing >out
fails_with 'Is a directory' "$pgzip" . >out
fails_with usage "$pgzip" -x >out
fails_with 'also the output' "$pgzip" out >>./out
if [ -e /dev/full ]; then
    fails_with 'standard output: No space' "$pgzip" text >/dev/full
    fails_with 'standard output: No space' "$pgzip" first1 >/dev/full
fi

# util-linux's script supplies a terminal.
if script --version >/dev/null 2>&1; then
    export pgzip
    script -qec "\"\$pgzip\" -1 text >out" /dev/null </dev/null >screen
    grep -q '1.0 MiB (38%).*2.6 MiB (100%)' screen
    if script -qec "\"\$pgzip\" text" /dev/null </dev/null >screen; then exit 1; fi
    grep -q 'is a terminal' screen
fi
