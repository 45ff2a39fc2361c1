//! Which jobs an id reaches.

use super::{Scripted, add, ids, job, no_clusters, scripted};
use crate::{
    backend::{NativeResult, Target, memory::Memory},
    clusters::{Clusters, Resolved},
    error::ErrorKind,
    model::{
        Fields, Job,
        State::{Completed, Pending, Running},
    },
};

fn targets(clusters: &Clusters, text: &str) -> Vec<Target> {
    let target = |resolved| match resolved {
        Resolved::Target(target) => target,
        _ => panic!("{text} has an id that names nothing"),
    };
    clusters
        .resolve(&ids(text), Fields::PLAIN)
        .unwrap()
        .into_iter()
        .map(target)
        .collect()
}

fn failure(clusters: &Clusters, text: &str) -> ErrorKind {
    clusters
        .resolve(&ids(text), Fields::PLAIN)
        .err()
        .unwrap()
        .kind
}

fn an_array() -> Clusters {
    scripted(vec![(
        0,
        Some(vec![job("7_1", Running), job("7_2-9", Pending)]),
    )])
}

/// Two clusters of the same kind.
fn two(first: Vec<Job>, second: Vec<Job>) -> Clusters {
    let mut clusters = no_clusters();
    add(&mut clusters, "one", Box::new(Memory::new(first)));
    add(&mut clusters, "two", Box::new(Memory::new(second)));
    clusters
}

#[test]
fn a_range_reaches_only_its_own_tasks() {
    let target = targets(&an_array(), "7_8-12").remove(0);
    assert_eq!(
        [target.id().to_string(), target.absent().to_string()],
        ["one:7_8-9", "10-12"]
    );
    assert!(!target.is_whole() && !target.has_all_waiting());
}

#[test]
fn several_ids_together_can_name_all_pending_tasks() {
    assert!(
        targets(&an_array(), "7_2-4 7_5-9")
            .iter()
            .all(Target::has_all_waiting)
    );
    assert!(
        !targets(&an_array(), "7_2-4 7_6-9")
            .iter()
            .any(Target::has_all_waiting)
    );
}

#[test]
fn a_dot_names_a_task_where_there_are_no_steps() {
    assert_eq!(targets(&an_array(), "7.3")[0].id().to_string(), "one:7_3");
}

#[test]
fn a_number_can_have_64_bits() {
    let clusters = scripted(vec![(0, Some(vec![job("999999999999", Running)]))]);
    assert_eq!(
        targets(&clusters, "one:999999999999")[0].label(),
        "one:999999999999"
    );
}

#[test]
fn a_number_that_two_clusters_have_needs_its_prefix() {
    // A job that has just ended counts too.
    for state in [Running, Completed] {
        let clusters = two(
            vec![job("7", Running), job("8", Running)],
            vec![job("7", state)],
        );
        assert_eq!(failure(&clusters, "7"), ErrorKind::Usage);
        let labels: Vec<_> = targets(&clusters, "two:7 8")
            .iter()
            .map(|target| target.label().to_string())
            .collect();
        assert_eq!(labels, ["two:7", "one:8"]);
    }
}

#[test]
fn a_bare_id_is_refused_while_one_of_two_clusters_is_silent() {
    let mut clusters = scripted(vec![(0, Some(vec![job("7", Running)]))]);
    let silent = Scripted::boxed(
        &clusters,
        vec![(0, None)],
        NativeResult::Accepted,
        Vec::new(),
    );
    add(&mut clusters, "two", silent);
    assert_eq!(failure(&clusters, "7"), ErrorKind::Unavailable);
    assert_eq!(targets(&clusters, "one:7").len(), 1);
}
