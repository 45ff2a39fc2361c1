//! sbatch's options, as they stand in a script's `#SBATCH` lines and in a recorded command line.

pub const DIRECTIVE: &str = "#SBATCH";

/// The words of the directives before the first command. sbatch ignores later directives.
pub fn directives(script: &str) -> Vec<String> {
    let head = script
        .lines()
        .take_while(|line| line.trim().is_empty() || line.trim_start().starts_with('#'));
    let lines = head.filter_map(|line| line.strip_prefix(DIRECTIVE));
    lines
        .flat_map(|line| shlex::split(line.trim()).unwrap_or_default())
        .collect()
}

/// The last value given for an option, written as `-o x`, `-ox`, `--output x` or `--output=x`.
///
/// For an option without a short form, pass the long form as `short` too.
pub fn option<'a>(words: &'a [String], short: &str, long: &str) -> Option<&'a str> {
    words.iter().enumerate().rev().find_map(|(index, word)| {
        if word == short || word == long {
            return words.get(index + 1).map(String::as_str);
        }
        let attached = word
            .strip_prefix(short)
            .filter(|_| !short.is_empty() && short != long);
        word.strip_prefix(long)
            .and_then(|rest| rest.strip_prefix('='))
            .or(attached)
    })
}

/// How many words at the start are surely sbatch's options and their values, and not yet a script
/// or its arguments.
pub fn leading_options(words: &[String]) -> usize {
    let takes_value = |word: &str| match word.strip_prefix("--") {
        Some(long) => [
            "output",
            "error",
            "job-name",
            "time",
            "mem",
            "partition",
            "account",
            "array",
        ]
        .contains(&long),
        None => {
            word.len() == 2
                && word.starts_with('-')
                && word.ends_with(|c| "AabCcDdeGiJLMmNnopqtwx".contains(c))
        }
    };
    (0..words.len())
        .take_while(|at| words[*at].starts_with('-') || (*at > 0 && takes_value(&words[at - 1])))
        .count()
}
