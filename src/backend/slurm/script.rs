//! sbatch's options, as they stand in a script's `#SBATCH` lines and in a recorded command line.

pub const DIRECTIVE: &str = "#SBATCH";

/// The words of the directives before the first command. sbatch ignores later directives.
pub fn directives(script: &str) -> Vec<String> {
    let head = script
        .lines()
        .take_while(|line| line.trim().is_empty() || line.trim_start().starts_with('#'));
    head.filter_map(|line| line.strip_prefix(DIRECTIVE))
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

/// One of sbatch's options.
pub struct SbatchOption<'a> {
    /// The long name without its dashes, or the letter of a short option that we do not know.
    pub name: &'a str,
    pub value: Option<&'a str>,
    /// The one or two words that it was written as.
    pub words: &'a [String],
}

const LONG_NAMES: [(&str, &str); 23] = [
    ("A", "account"),
    ("a", "array"),
    ("b", "begin"),
    ("c", "cpus-per-task"),
    ("D", "chdir"),
    ("d", "dependency"),
    ("e", "error"),
    ("G", "gpus"),
    ("H", "hold"),
    ("J", "job-name"),
    ("k", "no-kill"),
    ("N", "nodes"),
    ("n", "ntasks"),
    ("O", "overcommit"),
    ("o", "output"),
    ("p", "partition"),
    ("Q", "quiet"),
    ("q", "qos"),
    ("s", "oversubscribe"),
    ("t", "time"),
    ("v", "verbose"),
    ("W", "wait"),
    ("w", "nodelist"),
];
/// The options that never take their value from the next word.
const SWITCHES: [&str; 20] = [
    "contiguous",
    "exclusive",
    "get-user-env",
    "hold",
    "ignore-pbs",
    "nice",
    "no-kill",
    "no-requeue",
    "overcommit",
    "oversubscribe",
    "parsable",
    "propagate",
    "quiet",
    "reboot",
    "requeue",
    "spread-job",
    "stepmgr",
    "use-min-nodes",
    "verbose",
    "wait",
];

/// Splits off the options at the start. Also returns the rest, which starts with the script.
pub fn split_options(mut words: &[String]) -> (Vec<SbatchOption<'_>>, &[String]) {
    let mut options = Vec::new();
    while let Some(word) = words.first().and_then(|word| word.strip_prefix('-')) {
        let (name, attached) = match (word.strip_prefix('-'), word.split_at_checked(1)) {
            (Some(long), _) => long
                .split_once('=')
                .map_or((long, None), |(name, value)| (name, Some(value))),
            (None, Some((letter, rest))) => {
                let long = LONG_NAMES.iter().find(|(short, _)| *short == letter);
                (
                    long.map_or(letter, |(_, long)| long),
                    Some(rest).filter(|rest| !rest.is_empty()),
                )
            }
            (None, None) => break,
        };
        let next = words
            .get(1)
            .filter(|_| attached.is_none() && !SWITCHES.contains(&name));
        let (own, rest) = words.split_at(1 + usize::from(next.is_some()));
        options.push(SbatchOption {
            name,
            value: attached.or(next.map(String::as_str)),
            words: own,
        });
        words = rest;
    }
    (options, words)
}
