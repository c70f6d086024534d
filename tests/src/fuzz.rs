//! Seeded mutation of real samples. The agent's unit tests include this file too, so it needs nothing but `fastrand`.

use std::panic::{self, AssertUnwindSafe};

use fastrand::Rng;

/// Pieces that parsers trip on, between spaces.
const SPLINTERS: &str = "\0 \n \r\n \t \x1b \x1b[ \x1b[2m \x1b[38;5; \x1b]0; \u{202e} \u{feff} \u{a0} \u{301} é İ 日 🦀 \" \\ \
                         \\ud800 { } [ ] : / = , . % - -1 0 1. 18446744073709551616 null ❯ › → ─ │ ╭ ╰ …";

fn number(variable: &str) -> u64 {
    std::env::var(variable).map_or(1, |value| value.parse().expect(variable))
}

fn mutate(rng: &mut Rng, samples: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = samples[rng.usize(..samples.len())].clone();
    let splinters: Vec<_> = SPLINTERS.split(' ').chain([" "]).collect();
    for _ in 0..1 << rng.u8(..4) {
        let start = rng.usize(..=bytes.len());
        let longest = 1 << rng.u8(..9);
        let end = bytes.len().min(start + rng.usize(..longest));
        let replacement = match rng.u8(..8) {
            0 => Vec::new(),
            1 => bytes[start..end].repeat(rng.usize(2..20)),
            2 => bytes[start..end].iter().map(|byte| byte ^ (1 << rng.u8(..8))).collect(),
            3 => vec![[0, 0x7f, 0x80, 0xff][rng.usize(..4)]; end - start],
            4 => {
                let other = &samples[rng.usize(..samples.len())];
                other[rng.usize(..=other.len())..].iter().take(longest).copied().collect()
            }
            5 if rng.bool() => return bytes[..start].to_vec(),
            _ => splinters[rng.usize(..splinters.len())].into(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

/// Gives `target` `cases` mutations of `samples`, or `SITREP_FUZZ` times as many, from the seed `SITREP_FUZZ_SEED`.
pub fn fuzz(samples: &[Vec<u8>], cases: u64, mut target: impl FnMut(&[u8])) {
    let mut rng = Rng::with_seed(number("SITREP_FUZZ_SEED"));
    for case in 0..cases * number("SITREP_FUZZ") {
        let input = mutate(&mut rng, samples);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| target(&input)));
        assert!(outcome.is_ok(), "case {case} was b\"{}\"", input.escape_ascii());
    }
}
