//! Names for a prompt's options.

/// The option that a number from 1, or its own words in any case, names.
pub fn option_named(options: &[String], choice: &str) -> Option<usize> {
    let choice = choice.trim();
    let by_number = choice.parse::<usize>().ok().filter(|number| (1..=options.len()).contains(number));
    by_number
        .map(|number| number - 1)
        .or_else(|| options.iter().position(|it| it.to_lowercase() == choice.to_lowercase()))
}

pub fn list_options(options: &[String]) -> String {
    let listed =
        options.iter().zip(1..).map(|(option, number)| format!("{number}. {}", crate::mask::for_sending(option)));
    format!("choose one of: {}", listed.collect::<Vec<_>>().join("; "))
}
