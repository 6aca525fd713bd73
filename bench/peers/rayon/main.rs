//! Rayon on the workloads of ../../workloads, with the command line and the output of ../../harness.c.

use rayon::prelude::*;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

type Metrics = Vec<(&'static str, f64)>;

const WORKLOADS: &[(&str, fn(u64) -> Metrics, u64)] = &[
    ("post_1", post_1, 2_000_000),
    ("post_tasks", post_tasks, 2_000_000),
    ("join", join, 35),
    ("loop_small", add_one, 1024),
    ("loop_large", add_one, 65536),
];

thread_local!(static TALLY: (AtomicU64, AtomicU64) = const { (AtomicU64::new(0), AtomicU64::new(0)) });

fn tally(number: u64) {
    TALLY.with(|(count, sum)| {
        count.store(count.load(Relaxed) + 1, Relaxed);
        sum.store(sum.load(Relaxed) + number, Relaxed);
    });
}

/// Collects the workers' tallies until the tasks numbered below `expected` have all run. A broadcast overtakes
/// queued work, so the first ones may come too early.
fn await_numbered(expected: u64, start: Instant) -> Metrics {
    let (mut count, mut sum) = (0, 0);
    loop {
        for part in rayon::broadcast(|_| TALLY.with(|own| (own.0.swap(0, Relaxed), own.1.swap(0, Relaxed)))) {
            count += part.0;
            sum += part.1;
        }
        if count >= expected {
            assert_eq!((count, sum), (expected, expected * (expected - 1) / 2));
            return vec![("ns", ns_each(start, expected))];
        }
        std::thread::sleep(start.elapsed() / 128);
    }
}

fn ns_each(start: Instant, count: u64) -> f64 {
    start.elapsed().as_nanos() as f64 / count as f64
}

fn post_1(count: u64) -> Metrics {
    let start = Instant::now();
    for number in 0..count {
        rayon::spawn(move || tally(number));
    }
    await_numbered(count, start)
}

fn spawn_two(number: u64, count: u64) {
    for child in (2 * number + 1..count).take(2) {
        rayon::spawn(move || spawn_two(child, count));
    }
    tally(number);
}

fn post_tasks(count: u64) -> Metrics {
    let start = Instant::now();
    rayon::spawn(move || spawn_two(0, count));
    await_numbered(count, start)
}

fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = rayon::join(move || fib(n - 1), move || fib(n - 2));
    a + b
}

fn join(n: u64) -> Metrics {
    let (expected, next) = (0..n).fold((0, 1), |(a, b), _| (b, a + b));
    let start = Instant::now();
    assert_eq!(fib(black_box(n)), expected);
    vec![("ms", ns_each(start, 1_000_000)), ("ns", ns_each(start, next - 1))]
}

/// Runs inside the pool, so that no loop has to be handed in from outside.
fn add_one(count: u64) -> Metrics {
    let mut values = vec![0f32; count as usize];
    let part = values.len().div_ceil(rayon::current_num_threads());
    rayon::scope(|_| {
        let (start, mut passes) = (Instant::now(), 0);
        while start.elapsed() < Duration::from_millis(20) {
            for _ in 0..64 {
                black_box(&mut values).par_chunks_mut(part).for_each(|chunk| chunk.iter_mut().for_each(|x| *x += 1.0));
                passes += 1;
            }
        }
        let ns = ns_each(start, passes);
        assert!(values.iter().all(|&x| x as u64 == passes));
        vec![("ns", ns)]
    })
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let option = |key: &str, default: u64| {
        let text = args.iter().find_map(|arg| arg.strip_prefix(key));
        text.map_or(default, |text| text.parse().expect("an option takes a whole number"))
    };
    let name = args.first().expect("usage: bench_rayon --list | --version | WORKLOAD [size=N] [workers=N] [ms=N]");
    match name.as_str() {
        "--version" => return println!("{}", env!("RAYON_VERSION")),
        "--list" => return WORKLOADS.iter().for_each(|(name, _, size)| println!("{name} {size}")),
        _ => {}
    }
    let &(_, run, size) = WORKLOADS.iter().find(|entry| entry.0 == name).expect("this peer has no such workload");
    let size = option("size=", size);
    rayon::ThreadPoolBuilder::new().num_threads(option("workers=", 0) as usize).build_global().unwrap();

    run(size);
    let start = Instant::now();
    let mut runs = vec![run(size)];
    while start.elapsed() < Duration::from_millis(option("ms=", 100)) {
        runs.push(run(size));
    }
    runs.sort_by(|a, b| a[0].1.total_cmp(&b[0].1));
    for (metric, value) in &runs[(runs.len() - 1) / 2] {
        println!("{metric} {value}");
    }
}
