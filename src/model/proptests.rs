//! Property tests of the parsers of user input: no text causes a panic, and a printed value parses
//! back to the same value.

use std::{collections::BTreeSet, sync::OnceLock};

use jiff::tz::TimeZone;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::{
    IdSpec, JobId, Part, TaskSet, hostlist,
    signal::Signal,
    time::{Clock, TimeRole},
    units,
};

/// A configuration with a fixed seed, so that every run tries the same cases.
pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(500)
    }
}

/// Random bytes, or more often a sample with a few edits, which passes a parser's first checks.
pub fn damaged(samples: Vec<String>) -> impl Strategy<Value = String> {
    let awkward = "0 -1 4294967295 4294967296 18446744073709551615 1e308 inf nan \
        é \u{fffd} \n \x1f : , - _ + . % $ [ ] < > </ & ~";
    let inserted = prop_oneof![
        select(awkward.split(' ').collect::<Vec<_>>()).prop_map(Vec::from),
        vec(any::<u8>(), 0..3)
    ];
    let edited = (
        select(samples),
        vec((any::<usize>(), 0..6usize, inserted), 0..4),
    )
        .prop_map(|(sample, edits)| {
            edits
                .into_iter()
                .fold(sample.into_bytes(), |mut bytes, (at, length, inserted)| {
                    let at = at % (bytes.len() + 1);
                    bytes.splice(at..bytes.len().min(at + length), inserted);
                    bytes
                })
        });
    prop_oneof![1 => vec(any::<u8>(), 0..200), 9 => edited]
        .prop_map(|bytes| String::from_utf8_lossy(&bytes).into())
}

fn clock() -> Clock {
    Clock {
        now: 1_800_000_000,
        zone: || {
            static ZONE: OnceLock<TimeZone> = OnceLock::new();
            ZONE.get_or_init(|| TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap())
        },
    }
}

/// Gives the text to every parser, and checks each value that is accepted.
pub fn read_as_anything(text: &str) {
    for id in IdSpec::parse_list(text).unwrap_or_default() {
        assert_eq!(
            IdSpec::parse_list(&id.to_string()).unwrap(),
            [IdSpec {
                cluster_name: None,
                ..id
            }]
        );
    }
    if let Some((tasks, _)) = TaskSet::parse_throttled(text) {
        assert_eq!(TaskSet::parse(&tasks.to_string()), Some(tasks));
    }
    if let Some(names) = hostlist::expand(text).filter(|names| names.len() < 1_000) {
        let again = hostlist::expand(&hostlist::fold(names.iter().map(String::as_str))).unwrap();
        assert_eq!(BTreeSet::from_iter(again), BTreeSet::from_iter(names));
    }
    if let Ok(seconds) = units::parse_duration(text) {
        assert_eq!(
            units::parse_duration(&units::exact_duration(seconds)),
            Ok(seconds)
        );
    }
    if let Ok(bytes) = units::parse_size(text) {
        units::size(bytes);
    }
    if let Ok(signal) = Signal::parse(text) {
        assert!(signal.name().is_none() || Signal::parse(&signal.to_string()) == Ok(signal));
    }
    for time in [TimeRole::Since, TimeRole::Until, TimeRole::Begin]
        .into_iter()
        .flat_map(|sense| clock().parse(text, sense))
    {
        clock().show_with_distance(time);
    }
}

#[test]
fn a_bracket_that_closes_nothing_is_no_part_of_a_host_name() {
    assert_eq!(hostlist::expand("2,7]x[2]x-11-[2].a,b"), None);
}

/// A parsed task set, and the same tasks as a plain set to compare it with.
fn small_set() -> impl Strategy<Value = (TaskSet, BTreeSet<u32>)> {
    (
        select(vec![0, u32::MAX - 120]),
        vec((0..60u32, 0..60u32, 1..7usize), 1..5),
    )
        .prop_map(|(base, ranges)| {
            let ranges = ranges
                .iter()
                .map(|(first, length, step)| (base + first, base + first + length, *step));
            let typed: Vec<_> = ranges
                .clone()
                .map(|(first, last, step)| format!("{first}-{last}:{step}"))
                .collect();
            (
                TaskSet::parse(&typed.join(",")).unwrap(),
                ranges
                    .flat_map(|(a, b, step)| (a..=b).step_by(step))
                    .collect(),
            )
        })
}

fn typed() -> Vec<String> {
    let samples = "12 sge:12_3-9,20-40:2 12_[3-9%2],13 12+1.0 12.1-8:1 12.batch;main \
        1-9:2,4-20:3%2 n[01-12,7]x[1-2].a,b \
        2h30m 1-02:03:04 1.5GiB sigusr1 yesterday 2026-12-01 2026-12-01T14:30 9999-12-31T23:59:59Z";
    samples.split(' ').map(String::from).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_text_causes_a_panic_and_what_is_accepted_reads_back(texts in vec(damaged(typed()), 8)) {
for text in &texts {
            read_as_anything(text);
        }
    }

    #[test]
    fn ranges_behave_as_the_sets_that_they_stand_for((a, plain_a) in small_set(), (b, plain_b) in small_set()) {
        prop_assert_eq!(a.iter().collect::<Vec<_>>(), Vec::from_iter(plain_a.clone()));
        prop_assert_eq!(a.count(), plain_a.len() as u64);
        prop_assert!(plain_b.iter().all(|task| a.contains(*task) == plain_a.contains(task)));
        prop_assert_eq!(TaskSet::union([&a, &b]), plain_a.union(&plain_b).copied().collect());
        prop_assert_eq!(a.intersection(&b), plain_a.intersection(&plain_b).copied().collect());
        prop_assert_eq!(a.without(&b), plain_a.difference(&plain_b).copied().collect());
    }

    #[test]
    fn a_printed_id_reads_back_and_needs_no_quotes(
        prefix in select(vec![None, Some("sge")]),
        number in 1..=u64::MAX,
        part in prop_oneof![
            Just(Part::Whole),
            any::<u32>().prop_map(Part::Component),
            small_set().prop_map(|(tasks, _)| Part::Tasks(tasks)),
        ],
    ) {
        let id = JobId { prefix, number, part };
        prop_assert_eq!(IdSpec::parse_list(&id.to_string()), Ok(vec![IdSpec::from(&id)]));
        prop_assert!(id.to_string().chars().all(|c| c.is_ascii_alphanumeric() || "_-+:,".contains(c)));
    }

    #[test]
    fn a_folded_host_list_expands_to_the_same_hosts(names in vec("(n|r1c)0?[0189]{0,3}(-ib|\\.site2)?", 0..40)) {
        let again = hostlist::expand(&hostlist::fold(names.iter().map(String::as_str))).unwrap();
        prop_assert_eq!(BTreeSet::from_iter(again), BTreeSet::from_iter(names));
    }

    #[test]
    fn a_printed_duration_reads_back(seconds in 0..3_000_000_000u64, shift in 0..30) {
        let seconds = seconds >> shift;
        let [days, hours, minutes] = [seconds / 86_400, seconds / 3_600 % 24, seconds / 60 % 60];
        prop_assert_eq!(units::parse_duration(&units::exact_duration(seconds)), Ok(seconds));
        prop_assert_eq!(units::parse_duration(&format!("{days}-{hours:02}:{minutes:02}:{:02}", seconds % 60)), Ok(seconds));
        let short = units::parse_duration(&units::duration(seconds)).unwrap();
        prop_assert!(short <= seconds && seconds - short <= seconds / 24);
    }

    #[test]
    fn a_printed_size_reads_back_to_its_last_digit(bytes in 0..1u64 << 60, shift in 0..60) {
        let bytes = bytes >> shift;
        prop_assert!(units::parse_size(&units::size(bytes)).unwrap().abs_diff(bytes) <= bytes / 20);
    }

    #[test]
    fn a_printed_time_reads_back(time in 0..4_000_000_000i64) {
        prop_assert_eq!(clock().parse(&clock().rfc3339(time).to_string(), TimeRole::Since), Ok(time));
        let shown = clock().show(time);
        prop_assert_eq!(clock().show(clock().parse(&shown, TimeRole::Since).unwrap()), shown);
    }
}
