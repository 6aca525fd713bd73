-- Has wrk print one line: requests a second, the median and p99 in milliseconds, and failures.
function done(summary, latency)
    local errors = summary.errors
    io.write(string.format("result %.0f %.2f %.2f %d\n", summary.requests / summary.duration * 1e6,
        latency:percentile(50) / 1000, latency:percentile(99) / 1000,
        errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
