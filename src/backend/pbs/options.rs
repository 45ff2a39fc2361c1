//! qsub's options, from a command line or from the `#PBS` lines of a script.

pub const DIRECTIVE: &str = "#PBS";

/// The options that take no value.
const SWITCHES: &str = "fhIVXz";

/// One option. Each resource of `-l` and each attribute of `-W` is an option of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct QsubOption {
    pub letter: char,
    pub value: String,
}

impl QsubOption {
    pub fn new(letter: char, value: impl Into<String>) -> QsubOption {
        QsubOption {
            letter,
            value: value.into(),
        }
    }

    pub fn resource(name: &str, value: &str) -> QsubOption {
        QsubOption::new('l', format!("{name}={value}"))
    }

    /// The name and the value of a resource or an attribute.
    pub fn pair(&self) -> (&str, &str) {
        self.value.split_once('=').unwrap_or((&self.value, ""))
    }

    /// Whether it is this resource or attribute.
    pub fn is(&self, letter: char, name: &str) -> bool {
        self.letter == letter && self.pair().0.eq_ignore_ascii_case(name)
    }

    pub fn words(&self) -> Vec<String> {
        let value = (!SWITCHES.contains(self.letter)).then(|| self.value.clone());
        [format!("-{}", self.letter)]
            .into_iter()
            .chain(value)
            .collect()
    }

    /// The option as a line of a script.
    pub fn directive(&self) -> String {
        let mut line = format!("{DIRECTIVE} -{}", self.letter);
        for word in &self.words()[1..] {
            // A backslash at the end would join the next line, and quotes keep it from there.
            line += &format!(" '{}'", word.replace('\'', r#"'"'"'"#).replace('\n', " "));
        }
        line + "\n"
    }
}

/// The options at the start of these words, and the words that follow them.
pub fn parse(mut words: &[String]) -> (Vec<QsubOption>, &[String]) {
    let mut options = Vec::new();
    while let Some(letters) = words.first().and_then(|word| word.strip_prefix('-')) {
        if letters.is_empty() || letters.starts_with('-') {
            break;
        }
        words = &words[1..];
        let rest = letters.trim_start_matches(|letter| SWITCHES.contains(letter));
        options.extend(
            letters[..letters.len() - rest.len()]
                .chars()
                .map(|letter| QsubOption::new(letter, "")),
        );
        let mut rest = rest.chars();
        let Some(letter) = rest.next() else { continue };
        let mut value = rest.as_str();
        if value.is_empty()
            && let Some((next, later)) = words.split_first()
        {
            (value, words) = (next, later);
        }
        match letter {
            'l' | 'W' => options.extend(
                assignments(value)
                    .into_iter()
                    .map(|it| QsubOption::new(letter, it)),
            ),
            _ => options.push(QsubOption::new(letter, value)),
        }
    }
    (options, words)
}

/// Splits `a=1,b=2` at its commas, but not inside quotes, and not in `depend=afterok:1,afterany:2`.
pub fn assignments(list: &str) -> Vec<String> {
    let mut all: Vec<String> = Vec::new();
    for piece in list.split(',') {
        let is_open = |last: &String| {
            ['"', '\'']
                .iter()
                .any(|quote| last.matches(*quote).count() % 2 == 1)
        };
        match all.last_mut() {
            Some(last) if is_open(last) || !piece.contains('=') => last.extend([",", piece]),
            _ => all.push(piece.trim().into()),
        }
    }
    all
}

/// The words of a script's directives. qsub reads them up to the first command.
pub fn directive_words(script: &str) -> Vec<String> {
    let joined = script.replace("\\\n", "");
    let is_comment = |line: &&str| {
        line.trim_start()
            .chars()
            .next()
            .is_none_or(|first| first == '#' || first == ':')
    };
    let lines = joined
        .lines()
        .take_while(is_comment)
        .filter_map(|line| line.trim_start().strip_prefix(DIRECTIVE));
    let words = |line: &str| {
        shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(String::from).collect())
    };
    lines
        .filter(|line| line.trim_start().starts_with('-'))
        .flat_map(words)
        .collect()
}

/// The last value of an option.
pub fn value(options: &[QsubOption], letter: char) -> Option<&str> {
    options
        .iter()
        .rfind(|option| option.letter == letter)
        .map(|option| option.value.as_str())
}

/// The last value of a resource (`l`) or an attribute (`W`).
pub fn named<'a>(options: &'a [QsubOption], letter: char, name: &str) -> Option<&'a str> {
    options
        .iter()
        .rfind(|option| option.is(letter, name))
        .map(|option| option.pair().1)
}

pub fn resources(options: &[QsubOption]) -> Vec<(&str, &str)> {
    options
        .iter()
        .filter(|option| option.letter == 'l')
        .map(QsubOption::pair)
        .collect()
}
