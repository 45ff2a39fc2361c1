//! The manual says what the program does.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::support::*;

fn page(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(page("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|end| end == "md"))
        .chain([page("README.md")])
        .collect()
}

#[test]
fn the_output_that_it_shows_is_the_demos() {
    let fake = Fake::new()
        .with_env("JOBS_SCHEDULER", "slurm")
        .with_env("TZ", "UTC");
    for path in ["README.md", "docs/diagnosis.md"].map(page) {
        let text = fs::read_to_string(&path).unwrap();
        let mut pieces = text.split("```console\n");
        let mut current = pieces.next().unwrap().to_string();
        for (block, rest) in pieces.map(|piece| piece.split_once("```").unwrap()) {
            let commands = block
                .lines()
                .filter_map(|line| line.strip_prefix("$ jobs "));
            let session = |command| {
                format!(
                    "$ jobs {command}\n{}",
                    fake.jobs(format!("--demo {command}")).ok().stdout
                )
            };
            current += &format!(
                "```console\n{}```{rest}",
                commands.map(session).collect::<Vec<_>>().join("\n")
            );
        }
        if env::var_os("UPDATE_GENERATED").is_some() {
            fs::write(&path, current).unwrap();
        } else {
            assert!(
                current == text,
                "{} is out of date: run `UPDATE_GENERATED=1 cargo test`",
                path.display()
            );
        }
    }
}

#[test]
fn every_json_key_is_documented() {
    let (fake, manual) = (
        Fake::new(),
        fs::read_to_string(page("docs/output.md")).unwrap(),
    );
    for command in [
        "show -n assemble",
        "why",
        "usage",
        "nodes",
        "queues",
        "reservations",
        "doctor",
    ] {
        let first = fake.jobs(format!("--demo {command} --json")).json()[0].clone();
        for key in first.as_object().unwrap().keys().chain(
            first["steps"][0]
                .as_object()
                .into_iter()
                .flat_map(|step| step.keys()),
        ) {
            assert!(manual.contains(&format!("`{key}`")), "{key} of {command}");
        }
    }
}

#[test]
fn every_link_leads_to_a_file() {
    for path in pages() {
        let text = fs::read_to_string(&path).unwrap();
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(
                path.with_file_name(target).exists(),
                "{} links to {target}",
                path.display()
            );
        }
    }
}
