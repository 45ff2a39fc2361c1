//! Texts that are stored once for the whole program, such as the name of a cluster or a user.

use std::{collections::BTreeMap, sync::Mutex};

use serde::{Deserialize, Deserializer};

use crate::parallel::lock;

/// A text of which there are only a few different ones. With this alias, serde does not try to
/// borrow it from its input.
pub type Word = &'static str;

/// Keeps each different text once, for the rest of the program.
pub fn keep(text: &str) -> Word {
    stored(text)
}

/// Like `keep`, but returns a pointer to the stored `Word`, which is half its size.
pub(super) fn stored(text: &str) -> &'static Word {
    static KEPT: Mutex<BTreeMap<Word, &Word>> = Mutex::new(BTreeMap::new());
    let mut kept = lock(&KEPT);
    if let Some(word) = kept.get(text) {
        return word;
    }
    let word = &*Box::leak(Box::new(&*String::from(text).leak()));
    kept.insert(word, word);
    word
}

pub fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Word, D::Error> {
    Ok(keep(&String::deserialize(from)?))
}

pub fn read_optional<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Word>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.as_deref().map(keep))
}

pub fn read_pairs<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(Word, i64)>, D::Error> {
    let pairs = Vec::<(String, i64)>::deserialize(from)?;
    Ok(pairs
        .iter()
        .map(|(text, number)| (keep(text), *number))
        .collect())
}
