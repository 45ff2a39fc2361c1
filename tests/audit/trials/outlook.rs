//! Each outlook, against whether the job starts once all that stood in its way by itself has ended.

use std::thread::sleep;
use std::time::Instant;

use super::obstacle::{self, Obstacle, Predecessors};
use super::subject::Subject;
use super::{fix, stage};
use crate::case::{Case, Judged};
use crate::cluster::{Cluster, QOS};
use crate::gate::Gate;
use crate::ledger::Kind;
use crate::support::State;
use crate::work::{Size, Work};

const JOBS: u32 = 28;

pub fn play(cluster: &Cluster, round: u32) {
    let stage = Case::new(cluster, format!("round{round}-stage"));
    if let Err(why) = play_on(&stage, round) {
        stage.claim(Kind::Outlook, "the whole round", Err(why));
    }
}

fn play_on(stage: &Case, round: u32) -> Judged<()> {
    let (cluster, gate) = (stage.cluster, stage.gate("all"));
    let mut before = start_predecessors(stage, &gate)?;
    let cases =
        (1..=JOBS).map(|number| Case::new(cluster, format!("round{round}-outlook{number}")));
    let (early, late): (Vec<_>, Vec<_>) = cases
        .map(|case| (obstacle::draw(&case), case))
        .partition(|(obstacles, _)| obstacles[0].needs_a_start());

    let mut all = Vec::new();
    submit_each(early, &mut before, &mut all);
    for Subject { case, job, .. } in &all {
        case.await_rows(job, "is in error", |rows| {
            rows.iter().all(|row| row.state == State::Error)
        })?;
    }
    occupy(stage, &gate);
    let closed_node = stage
        .dice
        .chance(50)
        .then(|| stage::close_node(stage))
        .flatten();
    let closed_queue = stage.dice.chance(30).then(|| stage::close_queue(stage));
    let maintenance = stage.is_slurm().then(|| stage::plan_maintenance(stage));
    submit_each(late, &mut before, &mut all);
    let last_begin_time = Instant::now() + obstacle::SOON;
    cluster.judge.await_pass();
    question(stage, &mut all);
    let subjects: Vec<&Subject> = all
        .iter()
        .filter(|subject| !subject.diagnosis.is_null())
        .collect();

    drop((gate, maintenance));
    sleep(last_begin_time.saturating_duration_since(Instant::now()));
    cluster.await_rest(|| {
        subjects
            .iter()
            .any(|subject| subject.outlook() == "will_start" && !subject.has_started())
    })?;
    let mut verdicts: Vec<_> = subjects.iter().map(|subject| subject.verdict()).collect();

    // One command lifts one obstacle, so a fix is tried only on a job that has no second.
    let has_one_obstacle = |subject: &&Subject| {
        let is_shut_out = closed_queue.is_some() && subject.uses_short_queue;
        subject
            .obstacles
            .iter()
            .filter(|obstacle| !obstacle.only_picks_a_queue())
            .count()
            <= usize::from(!is_shut_out)
    };
    let stuck = subjects
        .iter()
        .copied()
        .filter(|subject| subject.outlook() != "will_start" && !subject.has_started());
    let changed = fix::try_on_waiting_jobs(cluster, stuck.filter(has_one_obstacle))?;

    // "Never" must also hold when an admin opens what was closed, unless a fix has changed the job or its predecessor.
    if closed_node.is_some() || closed_queue.is_some() {
        drop((closed_node, closed_queue));
        cluster.await_rest(|| false)?;
        for (subject, verdict) in subjects.iter().zip(&mut verdicts) {
            let is_changed = changed.contains(&subject.job.id)
                || subject.obstacles.contains(&Obstacle::AfterWaiting);
            if subject.outlook() == "never_starts" && !is_changed {
                subject.case.note("root opens what it had closed");
                *verdict = subject.verdict();
            }
        }
    }
    for (subject, verdict) in subjects.iter().zip(verdicts) {
        subject.case.claim(Kind::Outlook, &subject.input, verdict);
    }
    Ok(())
}

fn start_predecessors(stage: &Case, gate: &Gate) -> Judged<Predecessors> {
    let small = |body: String| Work::new(Size::small(stage.site), body);
    let running = stage.submit("running", &small(gate.wait()))?;
    let failed = stage.submit("failed", &small("exit 3".into()))?;
    let mixed = Work {
        tasks: 3,
        ..small(format!("[ $TASK = 2 ] && exit 3; {}", gate.wait()))
    };
    let mixed_array = stage.submit("mixed", &mixed)?;
    if stage.is_slurm() {
        let user_of_qos = Work::new(
            Size {
                cpus: 2,
                seconds: 7200,
                ..Size::small(stage.site)
            },
            gate.wait(),
        );
        for (qos, _) in QOS.iter().filter(|_| stage.dice.chance(60)) {
            stage.submit(qos, &user_of_qos.clone().with(format!("-q {qos}")))?;
        }
    }
    stage.await_running(&running, 1)?;
    stage.await_gone(&failed)?;
    stage.await_rows(&mixed_array, "has lost a task", |rows| rows.len() == 2)?;
    Ok(Predecessors {
        running,
        failed,
        mixed_array,
        waiting: None,
    })
}

/// Takes most of the free resources.
fn occupy(stage: &Case, gate: &Gate) {
    for (index, place) in stage.site.real_places().into_iter().enumerate() {
        // A refused occupant only leaves more resources free.
        stage
            .submit(
                &format!("occupant{index}"),
                &stage::occupant(stage, place, gate, 90),
            )
            .ok();
        // If that one has to wait, Slurm keeps the node for it. Grid Engine lets smaller jobs pass, so it gets another.
        if stage.dice.chance(70) && !stage.is_slurm() {
            let (queue, node) = (Some(place.queue.clone()), Some(place.node.clone()));
            let size = Size {
                queue,
                node,
                cpus: place.usable_cpus * 3 / 4,
                ..Size::small(stage.site)
            };
            stage
                .submit(&format!("filler{index}"), &Work::new(size, gate.wait()))
                .ok();
        }
    }
    stage.cluster.judge.await_pass();
}

fn submit_each<'a>(
    cases: Vec<(Vec<Obstacle>, Case<'a>)>,
    before: &mut Predecessors,
    all: &mut Vec<Subject<'a>>,
) {
    for (obstacles, case) in cases {
        if let Some(previous) = all
            .last()
            .filter(|_| obstacles.contains(&Obstacle::AfterWaiting))
        {
            before.waiting = Some(previous.job.clone());
            case.builds_on(&previous.case);
        }
        all.extend(Subject::submit(case, obstacles, before));
    }
}

/// Asks `why`, `ls` and `wait` about each job that has not started.
fn question(stage: &Case, all: &mut [Subject]) {
    let listing = stage.ask("ls").unwrap_or_default();
    let mut waits = Vec::new();
    for subject in all.iter_mut().filter(|subject| !subject.has_started()) {
        subject.case.builds_on(stage);
        subject.read_listing(&listing);
        subject.ask_why();
        waits.push((subject.start_wait(), subject));
    }
    waits
        .into_iter()
        .for_each(|(wait, subject)| subject.finish_wait(wait));
}
