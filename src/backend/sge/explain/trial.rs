//! qalter -w: a trial, in which the master tests whether it could schedule a job. The output has a
//! line for each host, and this module summarises them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::{capacity::CONSTANT, rejection::Rejection};
use crate::{
    backend::{
        common::comma_list,
        sge::{Sge, details, values, xml::Element},
    },
    error::Result,
    model::{JobNumber, units},
};

const MAX_REMARKS: usize = 4;
const MAX_OFFERS: usize = 3;

#[derive(Debug, Default)]
pub struct Trial {
    pub fits: bool,
    /// Whether the trial was refused. Only the job's owner and operators may run one.
    pub denied: bool,
    /// What follows "because" in each line, with the number of such lines.
    reasons: BTreeMap<String, u64>,
    /// The lines that reject a host or a queue permanently.
    pub rejections: Vec<Rejection>,
}

/// One trial for each job, in their order. `v` tries an empty cluster and `p` the present one;
/// neither changes a job.
pub fn run(sge: &Sge, mode: &str, numbers: &[JobNumber]) -> Result<Vec<Trial>> {
    let call = sge
        .call("qalter")
        .topic(&format!("-w {mode} {}", comma_list(numbers)))
        .args(["-w", mode, &comma_list(numbers)]);
    // The results name no job, so they can be matched to the jobs only if there is one for each.
    Ok(Some(parse(&sge.run_unchecked(&call)?.stdout))
        .filter(|trials| trials.len() == numbers.len())
        .unwrap_or_default())
}

fn parse(output: &str) -> Vec<Trial> {
    let mut trials = Vec::new();
    let mut trial = Trial::default();
    for line in output.lines().map(str::trim) {
        if line.starts_with("verification:") || line.starts_with("denied:") {
            let denied = line.starts_with("denied:");
            trials.push(Trial {
                fits: !denied && !line.contains("no suitable"),
                denied,
                ..std::mem::take(&mut trial)
            });
        } else {
            trial.add_line(line);
        }
    }
    trials
}

/// The main reasons in the lines of one failed trial.
pub fn reasons<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut trial = Trial::default();
    for line in lines {
        trial.add_line(line);
    }
    let shortages = trial.shortages();
    if !shortages.is_empty() {
        let words =
            |(name, offer): &(&str, String)| format!("hosts have at most {offer} of {name}");
        return shortages.iter().map(words).collect();
    }
    trial
        .useful_reasons()
        .map(|(reason, _)| reason.clone())
        .take(MAX_REMARKS)
        .collect()
}

/// The scheduler's messages about each job from its last run. Every user may read them, if
/// `schedd_job_info` is on.
pub fn from_scheduler_messages(
    sge: &Sge,
    numbers: &[JobNumber],
) -> Result<HashMap<JobNumber, Trial>> {
    details::document(sge, numbers, |root| {
        let mut trials: HashMap<JobNumber, Trial> = HashMap::new();
        let lists = |name| {
            root.items("messages")
                .iter()
                .flat_map(move |messages| messages.items(name))
        };
        for message in lists("SME_message_list") {
            let jobs = message
                .items("MES_job_number_list")
                .iter()
                .filter_map(|job| job.number("ULNG_value"));
            for number in jobs.filter(|number| numbers.contains(number)) {
                trials
                    .entry(number)
                    .or_default()
                    .add_line(&message.get("MES_message"));
            }
        }
        // The scheduler drops full and closed queue instances before it considers any job, so these
        // messages apply to all jobs.
        let is_about_queues =
            |message: &&Element| message.get("MES_message").contains(" dropped because ");
        for message in lists("SME_global_message_list").filter(is_about_queues) {
            for number in numbers {
                trials
                    .entry(*number)
                    .or_default()
                    .add_line(&message.get("MES_message"));
            }
        }
        trials
    })
}

impl Trial {
    fn add_line(&mut self, line: &str) {
        let rejection = Rejection::read(line);
        let reason = match (line.split_once(" because "), &rejection) {
            // The figures of each host's load would make every line a reason of its own.
            (Some((_, reason)), _) if reason.starts_with("it is overloaded") => {
                Some("it is overloaded")
            }
            (Some((_, reason)), _) => Some(reason.trim_start_matches("for default request ")),
            (None, Some(rejection)) => Some(rejection.words.as_str()),
            (None, None) => None,
        };
        if let Some(reason) = reason {
            *self.reasons.entry(reason.into()).or_default() += 1;
        }
        self.rejections.extend(rejection);
    }

    /// Whether any reason has one of these phrases.
    pub fn says(&self, phrases: &[&str]) -> bool {
        self.reasons
            .keys()
            .any(|reason| phrases.iter().any(|phrase| reason.contains(phrase)))
    }

    fn after<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a str> {
        self.reasons
            .keys()
            .filter_map(move |reason| reason.strip_prefix(start))
    }

    /// Each resource of which hosts have too little, with the best offer: the greatest amount, or
    /// the first few text values.
    pub fn shortages(&self) -> Vec<(&str, String)> {
        let mut offers: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for offer in self.after("it offers only ") {
            let Some((kind, (name, offer))) = offer
                .split_once(':')
                .and_then(|(a, b)| Some((a, b.split_once('=')?)))
            else {
                continue;
            };
            // A fixed value is not a shortage. It means that the host is of another kind.
            if kind.ends_with('f') || CONSTANT.contains(&name) {
                continue;
            }
            offers
                .entry(name)
                .or_default()
                .insert(offer.trim_end_matches(" due to a reservation"));
        }
        let best = |offers: BTreeSet<&str>| match offers
            .iter()
            .filter_map(|offer| Some((values::size(offer)?, *offer)))
            .max()
        {
            Some((amount, offer)) if offer.ends_with(|c: char| c.is_ascii_digit()) => {
                amount.to_string()
            }
            Some((bytes, _)) => units::size(bytes),
            None => offers.into_iter().take(MAX_OFFERS).join(", "),
        };
        offers
            .into_iter()
            .map(|(name, offers)| (name, best(offers)))
            .collect()
    }

    /// The resource quota rule that blocks the job.
    pub fn quota(&self) -> Option<&str> {
        self.after("it exceeds limit ")
            .find_map(|rest| rest.split("in rule ").nth(1))
            .map(|rule| rule.trim_matches('"'))
    }

    fn useful_reasons(&self) -> impl Iterator<Item = (&String, &u64)> {
        // "hard queue list" is about queues that the job did not request. "it only offers" appears
        // for every kind of shortage.
        self.reasons.iter().filter(|(reason, _)| {
            !reason.contains("hard queue list") && !reason.starts_with("it only offers")
        })
    }

    /// The most frequent messages that the job's pending reason does not already cover.
    pub fn remarks(&self) -> Vec<String> {
        let is_said = |reason: &str| {
            [
                "it offers only",
                "job requests unknown",
                "it exceeds limit",
                "of ",
                "exclusive resource",
            ]
            .iter()
            .any(|start| reason.starts_with(start))
        };
        let shortages = self
            .shortages()
            .into_iter()
            .skip(1)
            .map(|(name, offer)| format!("of {name}, hosts offer only {offer}"));
        let others = self
            .useful_reasons()
            .filter(|(reason, _)| !is_said(reason))
            .sorted_by_key(|(_, count)| std::cmp::Reverse(**count))
            .map(|(reason, count)| {
                format!("ruled out in {}: {reason}", units::count(*count, "place"))
            });
        shortages.chain(others).take(MAX_REMARKS).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hundreds_of_lines_about_hosts_become_a_few_remarks() {
        let mut output = String::new();
        for host in 0..300 {
            output += &format!(
                "Job 7 (-l h_vmem=900G) cannot run at host \"n{host}\" because it offers only hc:h_vmem={host}.000G\n"
            );
            output += &format!(
                "queue instance \"big.q@n{host}\" dropped because it is overloaded: np_load_avg=1.{host} >= 1\n"
            );
        }
        output += "Job 7 cannot run in PE \"smp\" because it only offers 0 slots\nverification: no suitable queues\n";
        output += "denied: \"amy\" must be at least owner of job 8\nverification: found suitable queue(s)\n";
        let trials = parse(&output);
        assert_eq!(
            trials
                .iter()
                .map(|trial| (trial.fits, trial.denied))
                .collect::<Vec<_>>(),
            [(false, false), (false, true), (true, false)]
        );
        assert_eq!(trials[0].shortages(), [("h_vmem", "299G".to_string())]);
        assert_eq!(
            trials[0].remarks(),
            ["ruled out in 300 places: it is overloaded"]
        );
    }
}
