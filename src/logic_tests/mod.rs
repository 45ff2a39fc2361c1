//! Unit tests of waiting, verifying and resolving, on an in-memory back end and a clock that moves only in `sleep`.

mod machine;
mod resolve;
mod verify;
mod wait;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use self::machine::{START, TestMachine};
use crate::{
    backend::{
        Backend, Control, NativeResult, Partial, Query, Target, Warning,
        memory::{self, Memory},
    },
    clusters::{Cluster, Clusters},
    config::Config,
    error::{Error, Result},
    machine::Machine,
    model::{Action, IdSpec, Job, JobId, Reason, SettingChange, Settings, State, Time},
    parallel::lock,
};

fn ids(text: &str) -> Vec<IdSpec> {
    let ids = text
        .split(' ')
        .map(|word| IdSpec::parse_list(word).unwrap());
    ids.flatten().collect()
}

/// A job of the test user. One that has ended did so at the start of the test.
fn job(id: &str, state: State) -> Job {
    let id = ids(id).remove(0);
    Job {
        id: JobId::new(id.number, id.part),
        handle: id.number,
        user: "amy".into(),
        state,
        ended: state.is_ending(),
        reason: if state == State::Failed {
            Reason::ExitCode(1)
        } else {
            Reason::None
        },
        submitted_at: Some(START - 100),
        started_at: (!state.is_waiting()).then_some(START - 50),
        ended_at: state.is_ending().then_some(START),
        ..Job::default()
    }
}

/// What a scheduler lists from some second of the test on. `None` is an outage.
type Phase = (Time, Option<Vec<Job>>);

/// A scheduler whose jobs follow a script.
struct Scripted {
    machine: Arc<dyn Machine>,
    phases: Mutex<Vec<Phase>>,
    /// What an action returns.
    result: NativeResult,
    /// The phases that replace the script when an action is taken.
    after_action: Vec<Phase>,
}

impl Scripted {
    fn boxed(
        clusters: &Clusters,
        phases: Vec<Phase>,
        result: NativeResult,
        after_action: Vec<Phase>,
    ) -> Box<Scripted> {
        Box::new(Scripted {
            machine: clusters.machine.clone(),
            phases: Mutex::new(phases),
            result,
            after_action,
        })
    }
}

impl Backend for Scripted {
    fn list(&self, query: &Query) -> Result<Partial<Job>> {
        let second = self.machine.now() - START;
        let phases = lock(&self.phases);
        let (_, jobs) = phases.iter().rfind(|(from, _)| *from <= second).unwrap();
        Memory::new(
            jobs.clone()
                .ok_or(Error::unavailable("the controller did not answer"))?,
        )
        .list(query)
    }

    fn control(&self) -> Option<&dyn Control> {
        Some(self)
    }
}

impl Control for Scripted {
    fn warnings(&self, _: &Action, _: &[Target]) -> Vec<Warning> {
        Vec::new()
    }

    fn act(&self, _: &Action, targets: &[Target]) -> Vec<NativeResult> {
        lock(&self.phases).clone_from(&self.after_action);
        vec![self.result.clone(); targets.len()]
    }

    fn setting_changes(&self, _: &Settings, targets: &[Target]) -> Result<Vec<Vec<SettingChange>>> {
        Ok(vec![Vec::new(); targets.len()])
    }

    fn reports_late_cancel(&self) -> bool {
        false
    }

    fn endings(&self, _: &[&Job]) -> Result<Vec<Job>> {
        let history = Some(self.machine.clock().last_day());
        Ok(self
            .list(&Query {
                history,
                ..Query::default()
            })?
            .items)
    }
}

fn no_clusters() -> Clusters {
    Clusters::new(
        Arc::new(TestMachine::default()),
        Arc::default(),
        Config::default(),
        Duration::MAX,
    )
}

fn add(clusters: &mut Clusters, label: &'static str, backend: Box<dyn Backend>) {
    clusters.add(Cluster::new(
        label,
        &memory::KIND,
        clusters.new_runner(),
        backend,
    ));
}

/// One cluster whose jobs follow these phases.
fn scripted(phases: Vec<Phase>) -> Clusters {
    let mut clusters = no_clusters();
    let backend = Scripted::boxed(&clusters, phases, NativeResult::Accepted, Vec::new());
    add(&mut clusters, "one", backend);
    clusters
}

/// The seconds that the test's clock has moved.
fn elapsed(clusters: &Clusters) -> Time {
    clusters.machine.now() - START
}
