//! Adds clusters to the user's configuration file and removes them. Comments and layout stay.

use std::{fs, io, path::PathBuf};

use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::{Remote, VERSION, user_path};
use crate::error::{Error, Result};

/// Returns the path of the file.
pub fn add_cluster(name: &str, remote: &Remote) -> Result<PathBuf> {
    edit(|document| {
        let clusters = document.entry("clusters").or_insert_with(|| {
            let mut table = Table::new();
            table.set_implicit(true);
            Item::Table(table)
        });
        clusters[name] = Item::Table(Table::new());
        clusters[name]["host"] = value(&remote.host);
        clusters[name]["scheduler"] = value(&remote.scheduler);
        Ok(())
    })
}

/// Also removes the name from `defaults`, which are the default clusters in force.
pub fn remove_cluster(name: &str, defaults: &[String]) -> Result<PathBuf> {
    edit(|document| {
        let clusters = document
            .get_mut("clusters")
            .and_then(Item::as_table_like_mut);
        let key = clusters.as_ref().and_then(|all| {
            all.iter()
                .map(|(key, _)| key)
                .find(|key| key.eq_ignore_ascii_case(name))
                .map(String::from)
        });
        let Some((clusters, key)) = clusters.zip(key) else {
            return Err(Error::refused(format!(
                "{name} is in the site's configuration, and not in yours"
            ))
            .hint("ask the site's administrators"));
        };
        clusters.remove(&key);
        let others = defaults
            .iter()
            .filter(|own| !own.eq_ignore_ascii_case(name));
        if others.clone().count() < defaults.len() {
            document["default_clusters"] = value(others.collect::<Array>());
        }
        Ok(())
    })
}

fn edit(change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<PathBuf> {
    let path = user_path().ok_or_else(|| {
        Error::usage("there is no home directory").hint("name a file in JOBS_CONFIG")
    })?;
    // A link, as from a repository of start-up files, must stay a link.
    let path = path.canonicalize().unwrap_or(path);
    let failed = |error: &dyn std::fmt::Display| {
        Error::refused(format!("cannot change {}: {error}", path.display()))
    };
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => format!("version = {VERSION}\n"),
        Ok(_) if !path.is_file() => return Err(failed(&"it is not a regular file")),
        text => text.map_err(|error| failed(&error))?,
    };
    let mut document: DocumentMut = text.parse().map_err(|error| failed(&error))?;
    change(&mut document)?;
    let draft = path.with_extension(format!("toml.{}", std::process::id()));
    let save = || {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(&draft, document.to_string())?;
        fs::rename(&draft, &path)
    };
    save().map_err(|error| failed(&error))?;
    Ok(path)
}
