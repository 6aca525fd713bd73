#!/usr/bin/env bash
# usage: cases.sh MINIMAKE CASE
set -euo pipefail
minimake=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

same() {
    [[ $1 == "$2" ]] || { printf 'got:\n%s\nexpected:\n%s\n' "$1" "$2" >&2 && exit 1; }
}

rules() {
    printf '%s\n' "$@" >rules
}

# expect STATUS STDERR ARGUMENTS...
expect() {
    local status=0
    "$minimake" "${@:3}" >out 2>err || status=$?
    same "$(cat err)" "$2"
    same "$status" "$1"
}

# refused MESSAGE LINES...
refused() {
    rules "${@:2}"
    expect 2 "$1" rules
    same "$(cat out)" ""
}

test_needs_run_first_and_once() {
    rules 'top: left right # a diamond' ' echo top >>log' 'left: base' ' echo side >>log' '' 'right: base base' \
        $'\techo side >>log' 'base:' '  # a comment' '  echo "a: #b %s" >>log' '  echo base >>log' 'unused:' ' false'
    expect 0 "" -j 4 rules
    same "$(cat log)" $'a: #b %s\nbase\nside\nside\ntop'
}

test_goals_choose_the_rules() {
    rules 'a:' ' false' 'b:' ' : b' 'c: b' ' : c'
    expect 0 "" rules c b c
    same "$(cat out)" $': b\n: c'
}

test_jobs_run_side_by_side() {
    mkfifo pipe
    rules 'all: a b' 'a:' ' echo met >pipe' 'b:' ' cat pipe >log'
    expect 0 "" -j 2 rules
    same "$(cat log)" met
}

test_jobs_are_limited() {
    rules "all: $(echo t{1..12})"
    printf '%s:\n echo in >>log; sleep 0.01; echo out >>log\n' t{1..12} >>rules
    for jobs in 1 3; do
        expect 0 "" -j "$jobs" rules
        same "$(awk -v jobs="$jobs" '{ inside += $0 == "in" ? 1 : -1 } inside > jobs { print } END { print NR }' log)" 24
        rm log
    done
}

test_keep_going_skips_only_dependants() {
    rules 'all: needy other' 'needy: bad' ' touch wrong' 'bad:' ' exit 3' ' touch wrong' 'other:' ' touch right'
    expect 1 "rules:5: 'bad' failed: exit status 3
rules:2: 'needy' was skipped
rules:1: 'all' was skipped" -k rules
    same "$(ls right wrong 2>/dev/null)" right
}

# The pipe reaches its end only once the grandchild that holds it is dead.
test_a_failure_interrupts_running_commands() {
    mkfifo started held
    rules 'all: slow bad' 'slow:' ' (echo >started; exec sleep 1000) >held; true' 'bad:' ' read x <started; kill -9 $$'
    cat held &
    expect 1 "rules:5: 'bad' failed: signal 9
rules:2: 'slow' was interrupted
rules:1: 'all' was skipped" -j 2 rules
    wait $!
}

test_a_signal_interrupts_running_commands() {
    rules 'slow:' " kill \$PPID; exec sleep 1000"
    expect 1 "rules:1: 'slow' was interrupted" -k rules
}

test_mistakes_name_their_line() {
    refused "rules:3: duplicate target 'a', first on line 1" 'a:' ' true' 'a:'
    refused "rules:3: unknown target '%s', needed by 'unused'" 'a:' ' true' 'unused: %s'
    refused "rules:1: cycle: 'a' is needed by 'a' (line 1)" 'a: a'
    refused "rules:3: cycle: 'b' is needed by 'c' (line 3), which is needed by 'b' (line 2)" 'a: b' 'b: c' 'c: b'
    refused 'rules:2: expected "target: what it needs", or an indented command' 'a:' 'true'
    refused "rules:1: expected one target before the colon" 'a b: c'
    refused "rules:1: expected one target before the colon" ': c'
    refused "rules:2: a command comes before any target" '' ' true'
    refused "rules: no targets" '# nothing'
}

test_bad_files_and_arguments_are_refused() {
    expect 2 "missing: No such file or directory" missing
    expect 2 "/dev/null: no targets" /dev/null
    printf 'a\0:\0' >wide
    expect 2 "wide: holds a zero byte; save it as UTF-8 text" wide
    rules 'a:'
    expect 2 "rules: unknown target 'b'" rules b
    local usage
    usage=$("$minimake" 2>&1) || same "${usage%% [*}" "usage: minimake"
    for jobs in 0 -1 2x '' 99999999999999999999; do expect 2 "$usage" -j "$jobs" rules; done
}

test_files_from_windows_are_read() {
    printf '\xef\xbb\xbfa: b \r\n\r\n touch made\r\nb:\r\n exit 0\r\nc:\r\n exit 1' >rules
    expect 0 "" rules a
    same "$(ls made)" made
    expect 1 "rules:7: 'c' failed: exit status 1" rules c
}

test_a_long_chain_needs_no_deep_stack() {
    awk 'BEGIN { for (i = 0; i < 50000; i++) print "t" i ": t" i + 1; print "t" i ":\n : end" }' >rules
    ulimit -s 512
    expect 0 "" rules
    same "$(cat out)" ": end"
}

"test_$2"
