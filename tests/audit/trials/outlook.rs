//! Each outlook, against whether the job starts once all that stood in its way by itself has ended.

use std::thread::sleep;
use std::time::Instant;

use serde_json::Value;

use super::obstacle::{self, Obstacle, Predecessors};
use super::{fix, stage};
use crate::case::{Case, Job, Judged, text};
use crate::cluster::{Cluster, QOS};
use crate::gate::Gate;
use crate::ledger::{Kind, Verdict};
use crate::support::State;
use crate::work::{Size, Work, tasks_in};

const JOBS: u32 = 28;
/// The passes of the scheduler that must start nothing before a job counts as one that does not start.
const PASSES: u32 = 1;
/// The same, before that is held against `jobs`.
pub const PASSES_TO_BE_SURE: u32 = 4;

/// A job that waits, and what `jobs why` said about it.
pub struct Subject<'a> {
    pub case: Case<'a>,
    obstacles: Vec<Obstacle>,
    /// It may go to the queue that the audit sometimes closes.
    uses_short_queue: bool,
    pub input: String,
    pub job: Job,
    /// The tasks that the diagnosis is about.
    pub tasks: Vec<u32>,
    pub diagnosis: Value,
}

impl Subject<'_> {
    fn outlook(&self) -> &str {
        text(&self.diagnosis, "outlook")
    }

    pub fn has_started(&self) -> bool {
        self.tasks.iter().all(|task| self.case.starts(&self.job, *task) > 0)
    }

    fn verdict(&self) -> Judged<Verdict> {
        let said = format!("{}: {}", self.outlook(), text(&self.diagnosis, "explanation"));
        let rows = self.case.cluster.rows_of(self.job.id);
        let has_started_any = self.tasks.iter().any(|task| self.case.starts(&self.job, *task) > 0);
        match (self.outlook(), rows.first()) {
            ("unknown", _) => Ok(Verdict::Unknown(format!("{:?}: {said}", self.obstacles))),
            ("will_start", _) if self.has_started() => Ok(Verdict::True),
            ("will_start", Some(row)) if row.state == State::Error => Err("its node could not start it".into()),
            ("will_start", Some(row)) => {
                self.case.note_why_it_waits(&self.job);
                Ok(Verdict::False(format!("{said} It still waits on an empty cluster ({}).", row.reason)))
            }
            _ if has_started_any => Ok(Verdict::False(format!("{said} It started."))),
            (_, Some(_)) => Ok(Verdict::True),
            (_, None) => Err("it left the queue and never ran".into()),
        }
    }
}

pub fn play(cluster: &Cluster, round: u32) {
    let stage = Case::new(cluster, format!("round{round}-stage"));
    if let Err(why) = play_on(&stage, round) {
        stage.claim(Kind::Outlook, "the whole round", Err(why));
    }
}

fn play_on(stage: &Case, round: u32) -> Judged<()> {
    let (cluster, gate) = (stage.cluster, stage.gate("all"));
    let mut before = start_predecessors(stage, &gate)?;
    let cases = (1..=JOBS).map(|number| Case::new(cluster, format!("round{round}-outlook{number}")));
    let (early, late): (Vec<_>, Vec<_>) =
        cases.map(|case| (obstacle::draw(&case), case)).partition(|(obstacles, _)| obstacles[0].needs_a_start());

    let mut subjects = Vec::new();
    for (obstacles, case) in early {
        subjects.extend(submit(case, obstacles, &before));
    }
    for subject in &subjects {
        subject
            .case
            .await_rows(&subject.job, "is in error", |rows| rows.iter().all(|row| row.state == State::Error))?;
    }
    occupy(stage, &gate);
    let closed = [
        stage.dice.chance(50).then(|| stage::close_node(stage)).flatten(),
        stage.dice.chance(30).then(|| stage::close_queue(stage)),
    ];
    let maintenance = stage.is_slurm().then(|| stage::plan_maintenance(stage));
    for (obstacles, case) in late {
        let previous: Option<&Subject> = subjects.last();
        before.waiting = previous.map(|subject| subject.job.clone());
        if let Some(previous) = previous.filter(|_| obstacles.contains(&Obstacle::AfterWaiting)) {
            case.builds_on(&previous.case);
        }
        subjects.extend(submit(case, obstacles, &before));
    }
    let last_begin_time = Instant::now() + obstacle::SOON;
    cluster.judge.await_pass();

    // A job that has no diagnosis stays, since others may depend on it.
    let (subjects, _others): (Vec<_>, Vec<_>) =
        subjects.into_iter().map(|subject| ask_why(stage, subject)).partition(|subject| !subject.diagnosis.is_null());
    drop((gate, maintenance));
    sleep(last_begin_time.saturating_duration_since(Instant::now()));
    cluster.await_rest(PASSES)?;
    if subjects.iter().any(|subject| subject.outlook() == "will_start" && !subject.has_started()) {
        cluster.await_rest(PASSES_TO_BE_SURE)?;
    }
    let mut verdicts: Vec<_> = subjects.iter().map(Subject::verdict).collect();

    // One command lifts one obstacle, so a fix is tried only on a job that has no second.
    let has_one_obstacle = |subject: &Subject| {
        let closed_queue = usize::from(closed[1].is_some() && subject.uses_short_queue);
        subject.obstacles.iter().filter(|obstacle| !obstacle.only_picks_a_queue()).count() + closed_queue <= 1
    };
    let is_stuck = |subject: &&Subject| subject.outlook() != "will_start" && !subject.has_started();
    let stuck = subjects.iter().filter(is_stuck).filter(|subject| has_one_obstacle(subject));
    fix::try_on_waiting_jobs(cluster, &stuck.collect::<Vec<_>>())?;

    // "Never" must also hold when an admin opens what was closed, unless a fix has changed the job or its predecessor.
    let is_untouched = |subject: &Subject| {
        subject.outlook() == "never_starts"
            && fix::command(&subject.diagnosis).is_none()
            && !subject.obstacles.contains(&Obstacle::AfterWaiting)
    };
    if closed.iter().any(Option::is_some) && subjects.iter().any(is_untouched) {
        drop(closed);
        cluster.await_rest(PASSES)?;
        for (subject, verdict) in subjects.iter().zip(&mut verdicts).filter(|(subject, _)| is_untouched(subject)) {
            subject.case.note("root opens what it had closed");
            *verdict = subject.verdict();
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
    let mixed = Work { tasks: 3, ..small(format!("[ $TASK = 2 ] && exit 3; {}", gate.wait())) };
    let mixed_array = stage.submit("mixed", &mixed)?;
    if stage.is_slurm() {
        let user_of_qos = Work::new(Size { cpus: 2, seconds: 7200, ..Size::small(stage.site) }, gate.wait());
        for (qos, _) in QOS.iter().filter(|_| stage.dice.chance(60)) {
            stage.submit(qos, &user_of_qos.clone().with(format!("-q {qos}")))?;
        }
    }
    stage.await_running(&running, 1)?;
    stage.await_gone(&failed)?;
    stage.await_rows(&mixed_array, "has lost a task", |rows| rows.len() == 2)?;
    Ok(Predecessors { running, failed, mixed_array, waiting: None })
}

/// Takes most of the room that is left.
fn occupy(stage: &Case, gate: &Gate) {
    for (index, place) in stage.site.real_places().into_iter().enumerate() {
        // A refused occupant only leaves more room.
        stage.submit(&format!("occupant{index}"), &stage::occupant(stage, place, gate, 90)).ok();
        // If that one has to wait for the predecessors, this one takes what they leave.
        let size = Size { queue: Some(place.queue.clone()), node: Some(place.node.clone()), ..Size::small(stage.site) };
        if stage.dice.chance(70) && !stage.is_slurm() {
            let filler = Work::new(Size { cpus: place.usable_cpus * 3 / 4, ..size }, gate.wait());
            stage.submit(&format!("filler{index}"), &filler).ok();
        }
    }
    stage.cluster.judge.await_pass();
}

/// `None` if the scheduler refuses the job, about which `jobs` then claims nothing.
fn submit<'a>(case: Case<'a>, obstacles: Vec<Obstacle>, before: &Predecessors) -> Option<Subject<'a>> {
    let place = case.dice.pick(&case.site.real_places());
    let work = Work::new(Size::fitting(case.site, place, &case.dice), "true");
    let work = obstacles.iter().fold(work, |work, obstacle| obstacle.apply(&case, place, before, work));
    let job = case.submit("job", &work).ok()?;
    obstacles.iter().for_each(|obstacle| obstacle.apply_later(&case, &job, &obstacles));
    let input = format!("{obstacles:?} {:?}", work.size);
    let uses_short_queue =
        work.size.queue.as_ref().is_some_and(|queue| queue.contains(&case.site.shortest_place().queue));
    Some(Subject { tasks: work.task_numbers(), case, obstacles, uses_short_queue, input, job, diagnosis: Value::Null })
}

/// Leaves the diagnosis null if the job no longer waits.
fn ask_why<'a>(stage: &Case, mut subject: Subject<'a>) -> Subject<'a> {
    if subject.has_started() {
        return subject;
    }
    subject.case.builds_on(stage);
    match subject.case.ask(&format!("why {}", subject.job.id)) {
        Ok(records) => {
            let waits = |record: &Value| matches!(text(record, "state"), "pending" | "held" | "error");
            subject.diagnosis = records.into_iter().find(waits).unwrap_or_default();
            subject.tasks = tasks_in(text(&subject.diagnosis, "id")).unwrap_or(subject.tasks);
        }
        Err(verdict) => subject.case.claim(Kind::Outlook, &subject.input, Ok(verdict)),
    }
    subject
}
