//! The word `last` in the place of a job number.

use std::collections::HashMap;

use crate::{
    commands::Context,
    error::Result,
    model::{IdSpec, Job, id::cluster_name},
};

const LAST: &str = "last";

/// Splits a piece such as `sge:last_3` into its prefix and what follows the word.
pub fn split(piece: &str) -> Option<(Option<String>, &str)> {
    let (prefix, id) = match piece.split_once(':') {
        Some((name, id)) if cluster_name(name).is_ok() => (Some(name.to_lowercase()), id),
        _ => (None, piece),
    };
    let (word, rest) = id.split_at_checked(LAST.len())?;
    if !word.eq_ignore_ascii_case(LAST) {
        return None;
    }
    // `last2` and `last_run` are names. A list in brackets goes on in the next piece.
    let is_part = rest.starts_with(['_', '+', '.'])
        && (rest.starts_with("_[") || IdSpec::parse_unless_name(&format!("1{rest}")).is_some());
    (rest.is_empty() || is_part).then_some((prefix, rest))
}

/// Replaces each `last` in these comma lists of ids. Also returns the jobs that it stood for.
pub fn replace(cx: &Context, lists: Vec<String>) -> Result<(Vec<String>, Vec<Job>)> {
    let mut newest: HashMap<Option<String>, Job> = HashMap::new();
    let mut replaced: Vec<String> = Vec::new();
    for list in lists {
        for (index, piece) in list.split(',').enumerate() {
            if let Some((prefix, rest)) = split(piece) {
                if !newest.contains_key(&prefix) {
                    if let Some(name) = &prefix {
                        cx.clusters.include_named(name)?;
                    }
                    newest.insert(prefix.clone(), cx.clusters.newest(prefix.as_deref())?);
                }
                // It starts a new list, because after `12_1,` its number would be read as a task.
                replaced.push(format!("{}{rest}", newest[&prefix].id));
            } else if let Some(current) = replaced.last_mut().filter(|_| index > 0) {
                current.push(',');
                current.push_str(piece);
            } else {
                replaced.push(piece.into());
            }
        }
    }
    Ok((replaced, newest.into_values().collect()))
}
