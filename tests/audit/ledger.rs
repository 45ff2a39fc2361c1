//! The record of one claim, as `play` writes it and `report` reads it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Kind {
    Outlook,
    Cause,
    Capacity,
    Request,
    Action,
    Fix,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Verdict {
    True,
    /// What `jobs` claimed, and what happened.
    False(String),
    /// `jobs` said that it does not know.
    Unknown(String),
    /// The judge could not tell, so the claim is not counted.
    Undecided(String),
}

impl Verdict {
    pub fn true_if(holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
        if holds {
            Verdict::True
        } else {
            Verdict::False(otherwise())
        }
    }

    /// The verdict on a claim that has several parts: the worst of them.
    pub fn of_all(parts: impl IntoIterator<Item = Verdict>) -> Verdict {
        let rank = |verdict: &Verdict| match verdict {
            Verdict::False(_) => 0,
            Verdict::Undecided(_) => 1,
            Verdict::Unknown(_) => 2,
            Verdict::True => 3,
        };
        parts
            .into_iter()
            .min_by_key(rank)
            .unwrap_or(Verdict::Undecided("there was nothing to check".into()))
    }
}

#[derive(Deserialize, Serialize)]
pub struct Claim {
    pub site: String,
    pub scheduler: String,
    pub seed: u64,
    /// The name of the case, which holds its round.
    pub case: String,
    pub kind: Kind,
    /// The input, without ids and names. Two claims about the same input count as one.
    pub input: String,
    pub verdict: Verdict,
    /// The commands that led to it. Empty if the claim is true.
    pub story: Vec<String>,
}
