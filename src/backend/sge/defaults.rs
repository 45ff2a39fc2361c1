//! sge_request: the options that the site, the user and the present directory give every qsub.

use std::path::Path;

use super::Sge;

/// The options that are in force, the weakest first.
pub fn options(sge: &Sge) -> Vec<String> {
    let mut paths = vec![sge.common_dir().join("sge_request")];
    paths.extend(
        sge.machine
            .var("HOME")
            .map(|home| Path::new(&home).join(".sge_request")),
    );
    paths.push(sge.machine.current_dir().join(".sge_request"));
    paths.dedup();
    let mut words = Vec::new();
    for text in paths.iter().filter_map(|path| sge.machine.read_text(path)) {
        for line in text.lines() {
            words.extend(
                line.split('#')
                    .next()
                    .unwrap_or_default()
                    .split_whitespace()
                    .map(String::from),
            );
        }
    }
    after_last_clear(words)
}

/// `-clear` drops all options before it.
pub fn after_last_clear(mut words: Vec<String>) -> Vec<String> {
    match words.iter().rposition(|word| word == "-clear") {
        Some(at) => words.split_off(at + 1),
        None => words,
    }
}

/// Grid Engine has no default queue, unless these options name one.
pub fn queues(sge: &Sge) -> Vec<String> {
    let words = options(sge);
    let lists = words
        .windows(2)
        .filter(|pair| pair[0] == "-q")
        .flat_map(|pair| pair[1].split(','));
    lists
        .map(|name| name.split('@').next().unwrap_or_default().into())
        .collect()
}
