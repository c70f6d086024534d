//! `SITREP_BENCH_SCALE`, which shrinks every benchmark for a smoke run.

use std::{env, time::Duration};

pub fn factor() -> f64 {
    let Ok(text) = env::var("SITREP_BENCH_SCALE") else { return 1.0 };
    let factor = text.parse().ok().filter(|factor| *factor > 0.0 && *factor <= 1.0);
    factor.expect("SITREP_BENCH_SCALE must be above 0 and at most 1, such as 0.01")
}

pub fn count(full: usize) -> usize {
    (full as f64 * factor()).ceil() as usize
}

/// Never under a second, which is the agent's round.
pub fn seconds(full: usize) -> Duration {
    Duration::from_secs(count(full) as u64)
}
