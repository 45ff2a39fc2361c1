//! The order of the source's folders: each uses only those that come after it.

use std::{fs, path::Path};

const ORDER: [&str; 20] = [
    "commands", "shell", "watch", "request", "track", "action", "output", "inside", "explain",
    "logs", "clusters", "receipts", "backend", "machine", "ui", "config", "model", "error",
    "parallel", "program",
];

/// The text of a module's files, without the tests.
fn sources(path: &Path) -> Vec<String> {
    let name = path.file_name().unwrap().to_string_lossy();
    if name.contains("tests") {
        Vec::new()
    } else if path.is_dir() {
        fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| sources(&entry.unwrap().path()))
            .collect()
    } else {
        let text = fs::read_to_string(path).unwrap();
        Vec::from_iter(name.ends_with(".rs").then(|| {
            text.split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .into()
        }))
    }
}

/// The top-level modules that follow `crate::` in a text, alone or in braces.
fn used_modules(text: &str) -> Vec<String> {
    let first_word = |text: &str| {
        text.trim_start()
            .chars()
            .take_while(|c| c.is_alphanumeric() || *c == '_')
            .collect()
    };
    let mut used = Vec::new();
    for rest in text.split("crate::").skip(1) {
        if !rest.starts_with('{') {
            used.push(first_word(rest));
            continue;
        }
        let mut depth = 0;
        for (at, letter) in rest.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (0, _) => break,
                (1, '{' | ',') => used.push(first_word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    used
}

#[test]
fn imports_are_found_alone_and_in_braces() {
    let mut used = used_modules("use crate::{a::{x, y}, b,\n}; crate::c::f()");
    used.retain(|name| !name.is_empty());
    assert_eq!(used, ["a", "b", "c"]);
}

#[test]
fn no_folder_uses_one_above_it() {
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if name == "main" || name == "bin" || name.ends_with("tests") {
            continue;
        }
        let position = ORDER
            .iter()
            .position(|known| *known == name)
            .unwrap_or_else(|| panic!("add {name} to ORDER"));
        for used in sources(&path).iter().flat_map(|text| used_modules(text)) {
            assert!(
                !ORDER[..position].contains(&used.as_str()),
                "{name} uses {used}, which is above it"
            );
        }
    }
}
