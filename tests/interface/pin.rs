//! Holds the program to a list of names that scripts may depend on. Such a list only grows.

use std::{collections::BTreeSet, env, fs, path::Path};

/// Fails if a line of `tests/interface/FILE` is missing from `present`, or if `present` has a line that the file lacks.
///
/// `UPDATE_GENERATED=1 cargo test` adds the new lines. Nothing removes one.
pub fn pin(file: &str, present: BTreeSet<String>) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/interface")
        .join(file);
    let pinned: BTreeSet<String> = fs::read_to_string(&path)
        .unwrap()
        .lines()
        .map(String::from)
        .collect();
    let removed: Vec<_> = pinned.difference(&present).collect();
    assert!(
        removed.is_empty(),
        "scripts depend on these, and they are gone: {removed:#?}"
    );
    if env::var_os("UPDATE_GENERATED").is_some() {
        fs::write(
            &path,
            present
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        )
        .unwrap();
    } else {
        let added: Vec<_> = present.difference(&pinned).collect();
        assert!(
            added.is_empty(),
            "run `UPDATE_GENERATED=1 cargo test` to add these to {file}: {added:#?}"
        );
    }
}
