//! Tells a placeholder from a draft. Harnesses draw the one faint.

/// A capture that has its colours, with faint words blanked. Faint rules stay, since they mark the input box.
pub fn without_faint_words(capture: &str) -> String {
    let mut kept = String::with_capacity(capture.len());
    let (mut is_faint, mut is_inverse, mut is_after_cursor) = (false, false, false);
    let mut characters = capture.chars();
    while let Some(character) = characters.next() {
        if character == '\x1b' && characters.as_str().starts_with('[') {
            let sequence: String = characters.by_ref().skip(1).take_while(|it| !it.is_ascii_alphabetic()).collect();
            let mut codes = sequence.split(';');
            while let Some(code) = codes.next() {
                match code {
                    "" | "0" => (is_faint, is_inverse) = (false, false),
                    "2" | "22" => is_faint = code == "2",
                    "7" | "27" => is_inverse = code == "7",
                    "38" | "48" | "58" => {
                        let color_codes = if codes.next() == Some("2") { 3 } else { 1 };
                        codes.nth(color_codes - 1);
                    }
                    _ => {}
                }
            }
        } else if is_faint && character != '\n' && !('─'..='▟').contains(&character) {
            // A cursor that is drawn by hand sits on the placeholder's first letter.
            if std::mem::take(&mut is_after_cursor) {
                kept.pop();
            }
            kept.push(' ');
        } else {
            kept.push(character);
            is_after_cursor = is_inverse && character != '\n';
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_faint_words_go() {
        for (capture, kept) in [
            ("\x1b[1m›\x1b[0m \x1b[2mAsk Codex\x1b[0m", "›"),
            ("❯ \x1b[7mT\x1b[0;2mry this\x1b[0m", "❯"),
            ("❯ \x1b[7md\x1b[0mraft", "❯ draft"),
            ("\x1b[38;2;2;2;2m❯ \x1b[38;5;2mdraft", "❯ draft"),
            ("\x1b[2m──\n\x1b[0mdraft", "──\ndraft"),
        ] {
            assert_eq!(without_faint_words(capture).trim_end(), kept);
        }
    }
}
