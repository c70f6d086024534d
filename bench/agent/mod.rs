//! Benchmarks of the agent, in the tests' lab.

pub mod footprint;
pub mod latency;
