// .NET's thread pool on the workloads of ../../workloads, with the command line and the output of ../../harness.c.
// Work items are made before the clock starts and carry their own state, the one way in that allocates nothing.

using System.Diagnostics;
using System.Runtime.InteropServices;
using Metrics = System.Collections.Generic.Dictionary<string, double>;

static class Program {
    const long Us = 1000, Ms = 1000 * Us;
    static readonly int Workers = Environment.ProcessorCount;

    static readonly (string Name, Func<int, Metrics> Run, int Size, bool Cold)[] Workloads = [
        ("post_1", count => Post(count, 1), 2_000_000, false),
        ("post_32", count => Post(count, 32), 2_000_000, false),
        ("post_tasks", PostFromTasks, 2_000_000, false),
        ("futures_empty", count => Futures(count, number => Tally((int)number)), 100_000, false),
        ("futures_small", count => Futures(count, Sum), 100_000, false),
        ("round_trip", RoundTrip, 100, false),
        ("wake", count => Trial(0, _ => { }, count, () => Submit(0, 0)), 300, true),
        ("blocking", count => Trial(count, _ => Submit(0, 10 * Ms)), 1000, true),
        ("mixed", each => Trial(each * Workers, _ => Submit(50 * Ms, 0), each * 50, () => Submit(0, 0)), 20, true),
        ("scenario_compute", ticks => SteadyArrivals(ticks, 4, 0), 200, true),
        ("scenario_io", ticks => SteadyArrivals(ticks, 0, 1), 200, true),
        ("scenario_both", ticks => SteadyArrivals(ticks, 3, 1), 200, true),
        ("scenario_burst", count => Trial(count, i => Submit(0, 5 * Ms + Scatter(i, 10 * Ms))), 300, true),
    ];

    static void Require(bool condition) => Trace.Assert(condition, "check failed");
    static long Now() => (long)(Stopwatch.GetTimestamp() * (1e9 / Stopwatch.Frequency));
    static Metrics NsEach(long start, long count) => new() { ["ns"] = (double)(Now() - start) / count };

    // The C library's sleep and CPU clocks, as the other peers use: .NET's own count in milliseconds.
    [DllImport("libc")] static extern int usleep(uint us);
    [DllImport("libc")] static extern int clock_gettime(int clock, out Timespec time);
    record struct Timespec(long Seconds, long Ns);
    const int ProcessClock = 2, ThreadClock = 3;

    static void Sleep(long ns) {
        if (ns > 0) usleep((uint)(ns / Us));
    }

    static long CpuNs(int clock) {
        Require(clock_gettime(clock, out var time) == 0);
        return time.Seconds * 1000 * Ms + time.Ns;
    }

    static long Scatter(long seed, long limit) {
        ulong value = (ulong)seed;
        for (int i = 0; i < 3; i++) value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9 + 1;
        return (long)(value % (ulong)limit);
    }

    // Each thread's count and sum sit in the middle of an array, clear of other cache lines.
    const int CountAt = 16, SumAt = 17;
    [ThreadStatic] static long[] ownTally;
    static readonly System.Collections.Concurrent.ConcurrentQueue<long[]> Tallies = new();
    static long acceptedCount, acceptedSum;

    static void Tally(long number) {
        long[] own = ownTally;
        if (own == null) Tallies.Enqueue(own = ownTally = new long[34]);
        own[SumAt] += number;
        Volatile.Write(ref own[CountAt], own[CountAt] + 1);
    }

    static long Total(int at) => Tallies.Sum(tally => Volatile.Read(ref tally[at]));

    static void AwaitNumbered(long count) {
        acceptedCount += count;
        acceptedSum += count * (count - 1) / 2;
        for (long start = Now(); Total(CountAt) < acceptedCount;) Sleep((Now() - start) / 128);
        Require(Total(CountAt) == acceptedCount && Total(SumAt) == acceptedSum);
    }

    sealed class Empty(int number) : IThreadPoolWorkItem {
        public void Execute() => Tally(number);
    }

    sealed class SpawnTwo(int number) : IThreadPoolWorkItem {
        public void Execute() {
            for (int child = 2 * number + 1; child <= 2 * number + 2 && child < items.Length; child++)
                ThreadPool.UnsafeQueueUserWorkItem(items[child], preferLocal: true);
            Tally(number);
        }
    }

    static IThreadPoolWorkItem[] items = [];

    static void MakeItems(int count, Func<int, IThreadPoolWorkItem> make) {
        if (items.Length != count) items = Enumerable.Range(0, count).Select(make).ToArray();
    }

    static Metrics Post(int count, int producers) {
        MakeItems(count, number => new Empty(number));
        using var startingLine = new Barrier(producers);
        long start = 0;
        void Produce(long index) {
            startingLine.SignalAndWait();
            Interlocked.CompareExchange(ref start, Now(), 0);
            for (long i = count * index / producers, end = count * (index + 1) / producers; i < end; i++)
                ThreadPool.UnsafeQueueUserWorkItem(items[i], preferLocal: false);
        }
        var threads = Enumerable.Range(0, producers).Select(index => new Thread(() => Produce(index))).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        AwaitNumbered(count);
        return NsEach(start, count);
    }

    static Metrics PostFromTasks(int count) {
        MakeItems(count, number => new SpawnTwo(number));
        long start = Now();
        ThreadPool.UnsafeQueueUserWorkItem(items[0], preferLocal: false);
        AwaitNumbered(count);
        return NsEach(start, count);
    }

    static void Sum(object number) {
        long sum = 0;
        for (int i = 0; i < 1000; i++) Volatile.Write(ref sum, Volatile.Read(ref sum) + i);
        Tally((int)number + sum - 499500);
    }

    static Metrics Futures(int count, Action<object> body) {
        var tasks = new Task[count];
        object[] numbers = [.. Enumerable.Range(0, count).Cast<object>()];
        long start = Now();
        for (int i = 0; i < count; i++) tasks[i] = Task.Factory.StartNew(body, numbers[i]);
        foreach (Task task in tasks) task.Wait();
        AwaitNumbered(count);
        return NsEach(start, count);
    }

    static Metrics RoundTrip(int batch) {
        long start = Now(), trips = 0;
        while (Now() - start < 20 * Ms)
            for (int i = 0; i < batch; i++, trips++)
                Require(Task.Run(static () => Thread.CurrentThread.IsThreadPoolThread).Result);
        return NsEach(start, trips);
    }

    sealed class Job(int number, long cpuNs, long sleepNs) : IThreadPoolWorkItem {
        readonly long submitted = Now();
        public double WaitUs;

        public void Execute() {
            WaitUs = (double)(Now() - submitted) / Us;
            if (cpuNs > 0)
                for (long end = CpuNs(ThreadClock) + cpuNs; CpuNs(ThreadClock) < end;) Thread.SpinWait(50);
            Sleep(sleepNs);
            Tally(number);
        }
    }

    static readonly List<Job> Jobs = [];

    static void Submit(long cpuNs, long sleepNs) {
        Jobs.Add(new Job(Jobs.Count, cpuNs, sleepNs));
        ThreadPool.UnsafeQueueUserWorkItem(Jobs[^1], preferLocal: false);
    }

    // Submits `count` jobs at once, and then more each millisecond. The later ones, if any, are the ones timed.
    static Metrics Trial(int count, Action<int> first, int ticks = 0, Action eachTick = null) {
        for (int i = 0; i < 1000; i++) Submit(0, 0);
        AwaitNumbered(Jobs.Count);
        Jobs.Clear();
        Sleep(20 * Ms);

        long startCpu = CpuNs(ProcessClock), start = Now();
        for (int i = 0; i < count; i++) first(i);
        for (int tick = 0; tick < ticks; tick++) {
            eachTick();
            Sleep(start + (tick + 1) * Ms - Now());
        }
        AwaitNumbered(Jobs.Count);
        double elapsed = Now() - start, cpu = CpuNs(ProcessClock) - startCpu;
        double[] waits = [.. Jobs.Skip(ticks > 0 ? count : 0).Select(job => job.WaitUs).Order()];
        return new() {
            ["ms"] = elapsed / Ms,
            ["tasks_per_s"] = Jobs.Count * 1e9 / elapsed,
            ["cpu_percent"] = 100 * cpu / elapsed,
            ["cpu_us_per_task"] = cpu / Us / Jobs.Count,
            ["threads"] = ThreadPool.ThreadCount,
            ["peak_mib"] = Process.GetCurrentProcess().PeakWorkingSet64 / 1048576.0,
            ["start_mean_us"] = waits.Average(),
            ["start_p50_us"] = waits[waits.Length / 2],
            ["start_p99_us"] = waits[(waits.Length - 1) * 99 / 100],
        };
    }

    static Metrics SteadyArrivals(int ticks, int computing, int sleeping) => Trial(0, _ => { }, ticks, () => {
        for (int i = 0; i < computing * Workers; i++) Submit(200 * Us, 0);
        for (int i = 0; i < sleeping * Workers; i++) Submit(0, Scatter(Jobs.Count, 6 * Ms));
    });

    static List<Metrics> RepeatFor(long ns, Func<Metrics> run) {
        List<Metrics> runs = [];
        for (long start = Now(); runs.Count == 0 || Now() - start < ns;) runs.Add(run());
        return runs;
    }

    static int Main(string[] args) {
        int Option(string key, int fallback) =>
            args.Where(arg => arg.StartsWith(key)).Select(arg => int.Parse(arg[key.Length..])).FirstOrDefault(fallback);
        var workload = Workloads.FirstOrDefault(entry => entry.Name == args.FirstOrDefault());
        if (args is ["--version"]) {
            Console.WriteLine(Environment.Version);
        } else if (args is ["--list"]) {
            foreach (var entry in Workloads) Console.WriteLine($"{entry.Name} {entry.Size}");
        } else if (workload.Name == null || Option("workers=", Workers) != Workers) {
            Console.Error.WriteLine("usage: bench_dotnet --list | --version | WORKLOAD [size=N] [ms=N]");
            return 2;
        } else {
            ExecutionContext.SuppressFlow();
            Metrics Run() => workload.Run(Option("size=", workload.Size));
            if (!workload.Cold) RepeatFor(400 * Ms, Run);
            var runs = RepeatFor(workload.Cold ? 0 : Option("ms=", 100) * Ms, Run);
            foreach (string metric in runs[0].Keys)
                Console.WriteLine($"{metric} {runs.Select(run => run[metric]).Order().ElementAt((runs.Count - 1) / 2)}");
        }
        return 0;
    }
}
