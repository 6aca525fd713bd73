#!/usr/bin/env bash
# Drives the server with wrk on loopback, on each pool, with and without slow requests among the fast ones.
set -euo pipefail

if [[ $# -lt 1 || ! -x $1 || ! ${2:-3} =~ ^[1-9][0-9]?$ ]]; then
    echo "usage: $0 SERVER [SECONDS (1 to 99, default 3)] [none | compute | sleep]..." >&2
    exit 2
fi
server=$1 seconds=${2:-3} mixes=("${@:3}")
[[ ${#mixes[@]} -gt 0 ]] || mixes=(none compute sleep)
readonly fast_clients=32 slow_clients=8 slow_ms=50 row='%-8s %-7s %9s %8s %8s %7s %9s\n'

scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -r "$scratch"' EXIT
mkfifo "$scratch/address"

drive() { # CLIENTS URL
    wrk --threads 1 --connections "$1" --duration "$seconds" --timeout 100 \
        --script "$(dirname "$0")/report.lua" "$2" | sed -n 's/^result //p'
}

measure() { # MIX POOL
    local url server_pid rate p50 p99 failed slow_rate=- slow_failed=0
    "$server" --pool "$2" >"$scratch/address" &
    server_pid=$!
    read -r url <"$scratch/address"
    [[ $1 == none ]] || drive $slow_clients "$url/$1/$slow_ms" >"$scratch/slow" &
    drive $fast_clients "$url/hash/1000" >"$scratch/fast"
    wait $!
    kill $server_pid
    wait $server_pid
    read -r rate p50 p99 failed <"$scratch/fast"
    [[ $1 == none ]] || read -r slow_rate _ _ slow_failed <"$scratch/slow"
    print_row "$1" "$2" "$rate" "$p50" "$p99" "$slow_rate" $((failed + slow_failed))
    ((failed + slow_failed == 0))
}

print_row() {
    # shellcheck disable=SC2059 # The format is a constant.
    printf "$row" "$@"
}

print_row slow pool fast/s "p50 ms" "p99 ms" slow/s failures
for mix in "${mixes[@]}"; do
    measure "$mix" bobbin
    measure "$mix" libuv
done
