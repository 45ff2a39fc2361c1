//! Prints the false claims and the totals, and decides whether the audit passed.

use std::collections::{BTreeMap, HashSet};
use std::io::BufRead;
use std::process::ExitCode;

use crate::ledger::{Claim, Verdict};

const MOST_UNKNOWN_PERCENT: usize = 5;

#[derive(Default)]
struct Tally {
    claims: usize,
    wrong: usize,
    unknown: usize,
    undecided: usize,
    repeated: usize,
}

impl Tally {
    fn add(&mut self, verdict: &Verdict, is_repeat: bool) {
        match verdict {
            Verdict::Undecided(_) => self.undecided += 1,
            _ if is_repeat => self.repeated += 1,
            _ => {
                self.claims += 1;
                self.wrong += usize::from(matches!(verdict, Verdict::False(_)));
                self.unknown += usize::from(matches!(verdict, Verdict::Unknown(_)));
            }
        }
    }

    fn print(&self, label: &str) {
        let Tally {
            claims,
            wrong,
            unknown,
            undecided,
            repeated,
        } = self;
        println!("{label:16}{claims:>8}{wrong:>8}{unknown:>9}{undecided:>11}{repeated:>10}");
    }
}

pub fn print(lines: impl BufRead) -> ExitCode {
    let mut claims: Vec<Claim> = lines
        .lines()
        .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
        .collect();
    claims.sort_by_cached_key(|claim| {
        (
            claim.kind,
            claim.site.clone(),
            claim.scheduler.clone(),
            claim.case.clone(),
        )
    });
    print_details(&claims);

    let (mut by_cluster, mut by_kind, mut total) =
        (BTreeMap::new(), BTreeMap::new(), Tally::default());
    let mut seen = HashSet::new();
    for claim in &claims {
        let cluster = format!("{} {}", claim.site, claim.scheduler);
        // The same input with another verdict is no repeat, so that a true claim cannot hide a false one.
        let is_repeat = !seen.insert((
            cluster.clone(),
            claim.kind,
            &claim.input,
            std::mem::discriminant(&claim.verdict),
        ));
        for tally in [
            by_cluster.entry(cluster).or_default(),
            by_kind.entry(claim.kind).or_default(),
            &mut total,
        ] {
            tally.add(&claim.verdict, is_repeat);
        }
    }
    println!(
        "{:16}{:>8}{:>8}{:>9}{:>11}{:>10}",
        "", "claims", "false", "unknown", "undecided", "repeated"
    );
    by_cluster
        .iter()
        .for_each(|(cluster, tally)| tally.print(cluster));
    println!();
    by_kind
        .iter()
        .for_each(|(kind, tally)| tally.print(&format!("{kind:?}").to_lowercase()));
    total.print("total");

    let failures = [
        (total.claims == 0, "no claim was checked"),
        (total.wrong > 0, "there are false claims"),
        (
            total.unknown * 100 > total.claims * MOST_UNKNOWN_PERCENT,
            "too many answers are unknown",
        ),
        (
            total.undecided * 10 > total.claims,
            "the judge could not decide too often",
        ),
    ];
    let failures: Vec<&str> = failures
        .into_iter()
        .filter_map(|(holds, why)| holds.then_some(why))
        .collect();
    if failures.is_empty() {
        return ExitCode::SUCCESS;
    }
    println!("The audit failed: {}.", failures.join("; "));
    ExitCode::FAILURE
}

/// One line for each claim that is unknown or undecided, and then the whole story of each false one.
fn print_details(claims: &[Claim]) {
    let title = |claim: &Claim| {
        format!(
            "{} {}, seed {}, {}",
            claim.site, claim.scheduler, claim.seed, claim.case
        )
    };
    for claim in claims {
        match &claim.verdict {
            Verdict::Unknown(what) => println!("unknown ({}): {what}", title(claim)),
            Verdict::Undecided(why) => println!("undecided ({}): {why}", title(claim)),
            _ => {}
        }
    }
    for claim in claims {
        if let Verdict::False(what) = &claim.verdict {
            println!(
                "\nFALSE {} ({}): {what}",
                format!("{:?}", claim.kind).to_lowercase(),
                title(claim)
            );
            claim.story.iter().for_each(|line| println!("    {line}"));
        }
    }
    println!();
}
