//! Masks credentials in text that is about to leave the machine.

use std::sync::LazyLock;

use regex_lite::Regex;
use sitrep_proto::{limits::SENTENCE_CHARS, text};

/// Masking comes before the cap, so that the cap cannot cut a secret into something unrecognisable.
const EXAMINED_BYTES: usize = 2000;

/// In each, the first group stays and the rest of the match goes.
const PATTERNS: [&str; 6] = [
    r"(-----BEGIN [A-Z ]*PRIVATE KEY-----).*",
    r"(://[^/\s:@]*:)[^/\s]+(@)",
    r"(?i)(\b(?:bearer|authorization:\s*(?:basic|token))\s+)[\w.~+/=-]{8,}",
    r#"(?i)((?:secret|token|passw(?:or)?d|api[_-]?key|(?:access|private|secret)[_-]?key|credentials?)["']?(?:\s*=\s*|:\s*))(?:"[^"]*"|'[^']*'|[^\s,;&]{6,})"#,
    r"(?i)(--(?:password|token|secret|api-key)\s+)\S+",
    r"()\b(?:(?:sk|pk|rk)[-_][\w-]{16,}|(?:gh[pousr]|github_pat|npm|hf|sitrep\d+)_[\w-]{20,}|(?:glpat|xox[a-z])-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
];

static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| PATTERNS.iter().filter_map(|it| Regex::new(it).ok()).collect());

/// `words` as one capped line, with whatever looks like a credential replaced by `***`.
pub fn for_sending(words: &str) -> String {
    text::sentence(&in_line(text::line(words, EXAMINED_BYTES)), SENTENCE_CHARS)
}

/// As [`for_sending`], for text that keeps its lines.
pub fn lines_for_sending(words: &str, max_bytes: usize) -> String {
    let mut is_in_key = false;
    let examined = text::lines(words, max_bytes.saturating_add(EXAMINED_BYTES));
    let lines = examined.split('\n').map(|line| {
        let is_key_material = is_in_key && !line.contains("-----END");
        is_in_key = is_key_material || (line.contains("PRIVATE KEY-----") && !line.contains("-----END"));
        if is_key_material { "***".to_owned() } else { in_line(line.to_owned()) }
    });
    text::lines(&lines.collect::<Vec<_>>().join("\n"), max_bytes)
}

fn in_line(mut line: String) -> String {
    if !line.is_empty() {
        for pattern in SECRETS.iter() {
            line = pattern.replace_all(&line, "${1}***${2}").into_owned();
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked() {
        let filler = "a1B2c3D4e5F6g7H8i9J0k1";
        for (given, masked) in [
            (format!("use sk-ant-{filler} now"), "use *** now"),
            (format!("push with ghp_{filler}"), "push with ***"),
            (format!("sitrep join sitrep1_{filler}"), "sitrep join ***"),
            (format!("curl -H 'Authorization: Bearer {filler}'"), "curl -H 'Authorization: Bearer ***'"),
            ("psql postgres://app:hunter2@db/x".to_owned(), "psql postgres://app:***@db/x"),
            ("DB_PASSWORD=hunter22 make".to_owned(), "DB_PASSWORD=*** make"),
            (r#"{"api_key": "two words"}"#.to_owned(), r#"{"api_key": ***}"#),
            ("mysql --password x1".to_owned(), "mysql --password ***"),
            ("-----BEGIN EC PRIVATE KEY-----\nMHcC".to_owned(), "-----BEGIN EC PRIVATE KEY-----***"),
        ] {
            assert_eq!(for_sending(&given), masked);
        }
    }

    #[test]
    fn a_key_over_several_lines_is_masked_whole() {
        let screen = "$ cat k\n-----BEGIN EC PRIVATE KEY-----\nMHcC\nAQEE\n-----END EC PRIVATE KEY-----\n$ ls";
        let masked = "$ cat k\n-----BEGIN EC PRIVATE KEY-----***\n***\n***\n-----END EC PRIVATE KEY-----\n$ ls";
        assert_eq!(lines_for_sending(screen, 999), masked);
    }

    #[test]
    fn ordinary_words_are_kept() {
        for words in ["Fix the token refresh in task-runner", "Reset password flow", "see https://example.com:8080/a@b"]
        {
            assert_eq!(for_sending(words), words);
        }
    }

    #[test]
    fn a_secret_that_straddles_the_cap_is_masked() {
        assert!(!for_sending(&format!("{} sk-{}", "x".repeat(185), "Z".repeat(40))).contains('Z'));
    }
}
