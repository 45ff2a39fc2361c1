//! sge_request: the default qsub options of the site, the user and the current directory.

use std::path::Path;

use super::Sge;

/// The default options. A later one overrides an earlier one.
pub fn options(sge: &Sge) -> Vec<String> {
    let mut paths = vec![sge.common_dir().join("sge_request")];
    paths.extend(
        sge.machine
            .var("HOME")
            .map(|home| Path::new(&home).join(".sge_request")),
    );
    paths.push(sge.machine.current_dir().join(".sge_request"));
    paths.dedup();
    after_last_clear(paths.iter().flat_map(|path| words_in(sge, path)).collect())
}

/// The words in a file of default options, without its comments.
pub fn words_in(sge: &Sge, path: &Path) -> Vec<String> {
    sge.machine
        .read_text(path)
        .unwrap_or_default()
        .lines()
        .flat_map(|line| {
            line.split('#')
                .next()
                .unwrap_or_default()
                .split_whitespace()
        })
        .map(String::from)
        .collect()
}

/// `-clear` drops all options before it.
pub fn after_last_clear(mut words: Vec<String>) -> Vec<String> {
    match words.iter().rposition(|word| word == "-clear") {
        Some(at) => words.split_off(at + 1),
        None => words,
    }
}

/// The queues in the default options. Grid Engine has no other kind of default queue.
pub fn queues(sge: &Sge) -> Vec<String> {
    options(sge)
        .windows(2)
        .filter(|pair| pair[0] == "-q")
        .flat_map(|pair| pair[1].split(','))
        .map(|name| name.split('@').next().unwrap_or_default().into())
        .collect()
}
