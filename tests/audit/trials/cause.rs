//! Each cause, against what the job was made to do.

use std::collections::BTreeMap;

use serde_json::Value;

use super::advice::{self, Ended};
use super::fate::{self, Fate};
use crate::case::{Case, Job, Judged, text};
use crate::gate::Gate;
use crate::ledger::{Kind, Verdict};
use crate::support::{User, poll};
use crate::work::{Size, Work, tasks_in};

/// The cause that is true, for each task.
type Truth = BTreeMap<u32, &'static str>;

pub fn play(case: &Case) {
    let (input, verdict) = match case.dice.number(1..=20) {
        1 if case.is_slurm() => ("rejected".into(), rejected(case)),
        2 if case.is_slurm() => (
            "output folder is missing".into(),
            without_output_folder(case),
        ),
        3 if case.is_slurm() => ("cancelled while it waits".into(), cancelled_early(case)),
        number => {
            let tasks = if number > 14 {
                case.dice.number(2..=4)
            } else {
                0
            };
            let fates: Vec<Fate> = (0..tasks.max(1)).map(|_| fate::draw(case)).collect();
            let gate = case.gate("start");
            let work = plan(case, &fates, tasks, &gate);
            let input = format!("{fates:?} {:?} {:?}", work.size, work.options);
            let verdict = play_out(case, &fates, &work, &gate, &input);
            (input, verdict)
        }
    };
    case.claim(Kind::Cause, input, verdict);
}

fn plan(case: &Case, fates: &[Fate], tasks: u32, gate: &Gate) -> Work {
    let (dice, site) = (&case.dice, case.site);
    let has = |fate| fates.contains(&fate);
    let mut work = Work {
        tasks,
        ..Work::new(
            Size::fitting(site, dice.pick(&site.safe_places()), dice),
            "",
        )
    };
    if fates != [Fate::Completes] {
        work.size = Size {
            cpus: if tasks > 0 { 1 } else { dice.number(1..=2) },
            ..Size::small(site)
        };
    } else if case.is_slurm() && work.size.gpus == 0 && dice.chance(35) {
        work.size.cpus = dice.number(1..=2);
        work = work.with(format!("-N 1 -n {}", dice.number(2..=4)));
    }
    if has(Fate::OutOfTime) {
        let short = if fates.len() > 1 {
            14
        } else {
            dice.number(6..=9)
        };
        work.size.seconds = case.by_scheduler(60, short, short + 6);
    }
    let mut ceiling = 0;
    if has(Fate::OutOfMemory) || has(Fate::StepOutOfMemory) {
        let [small, large] = [20, 40].map(|unit| unit * dice.number(2..=5));
        ceiling = case.by_scheduler(small, large, large);
        work.size.megabytes = Some(ceiling);
        if site.counts_memory_by_job {
            // The host multiplies even a limit for the whole job by the slots before it kills.
            work.size.cpus = 1;
        }
        if site.demands_memory {
            work = work
                .clone()
                .with(format!("-l h_vmem={}M", ceiling / work.size.cpus));
        } else if site.counts_memory_by_job && tasks == 0 && dice.chance(40) {
            // The site's default applies.
            (work.size.megabytes, ceiling) = (None, 1024);
        }
    }
    let branches = work.task_numbers().into_iter().zip(fates);
    let branches: Vec<_> = branches
        .map(|(task, fate)| format!("{task}) {};;", fate.script(case, ceiling)))
        .collect();
    work.body = format!(
        "{}\n{}\ncase $TASK in {} esac",
        advice::preamble(case),
        gate.wait(),
        branches.join(" ")
    );
    work
}

fn play_out(case: &Case, fates: &[Fate], work: &Work, gate: &Gate, input: &str) -> Judged<Verdict> {
    let job = case.submit("job", work)?;
    let given = case.await_given(&job)?.ok_or("it did not start")?;
    gate.open();
    let fates: BTreeMap<u32, Fate> = work
        .task_numbers()
        .into_iter()
        .zip(fates.iter().copied())
        .collect();
    for (task, fate) in &fates {
        intervene(case, &job, *task, *fate)?;
    }
    for record in case.await_records(&job, &work.task_numbers())? {
        if !fates[&record.task].agrees_with(&record, work.size.seconds) {
            return Err(format!("{:?} ended as {record:?}", fates[&record.task]));
        }
    }
    if case.site.forgets_ended_jobs {
        return check_forgotten(case, &job);
    }
    let verdict = check(
        case,
        &job,
        &fates
            .iter()
            .map(|(task, fate)| (*task, fate.cause()))
            .collect(),
        &fates,
    );
    advice::try_out(case, &Ended { job, given, fates }, input);
    Ok(verdict)
}

/// Does what the script cannot do itself.
fn intervene(case: &Case, job: &Job, task: u32, fate: Fate) -> Judged<()> {
    let id = if task == 0 {
        job.id.to_string()
    } else {
        let part = case.by_scheduler(format!("_{task}"), format!(".{task}"), format!("[{task}]"));
        format!("{}{part}", job.id)
    };
    let (user, command) = match fate {
        Fate::Cancelled => (
            User::Amy,
            format!("{} {id}", case.cluster.real.installed().cancel),
        ),
        // Slurm's shortest limit is a minute. This moves its end to now.
        Fate::OutOfTime if case.is_slurm() => (
            User::Root,
            format!("scontrol update JobId={id} EndTime=now+1"),
        ),
        _ => return Ok(()),
    };
    case.await_rows(job, "runs", |_| case.starts(job, task) > 0)?;
    case.run_as(user, &command);
    Ok(())
}

fn rejected(case: &Case) -> Judged<Verdict> {
    let size = Size {
        gpus: 64,
        ..Size::small(case.site)
    };
    let size = if case.site.counts_memory {
        Size {
            megabytes: Some(640_000),
            gpus: 0,
            ..size
        }
    } else {
        size
    };
    if case.submit("job", &Work::new(size, "true")).is_ok() {
        return Err("the scheduler took the job".into());
    }
    // sbatch prints no number, but accounting has one.
    let name = format!("{}-job", case.name);
    let find = format!("sacct -anXP -S now-10minutes -o jobid --name {name}");
    let found = (0..3).find_map(|_| {
        case.cluster.judge.await_pass();
        case.cluster
            .real
            .as_root(&find)
            .run()
            .stdout
            .lines()
            .last()?
            .parse()
            .ok()
    });
    let job = Job {
        id: found.ok_or("the refused job left no record")?,
        name,
    };
    case.await_records(&job, &[0])?;
    Ok(check(
        case,
        &job,
        &[(0, "rejected")].into(),
        &BTreeMap::new(),
    ))
}

fn without_output_folder(case: &Case) -> Judged<Verdict> {
    let job = case.submit(
        "job",
        &Work::new(Size::small(case.site), "true").with("-o /no/such/folder/log"),
    )?;
    case.await_records(&job, &[0])?;
    Ok(check(
        case,
        &job,
        &[(0, "bad_output_path")].into(),
        &BTreeMap::new(),
    ))
}

fn cancelled_early(case: &Case) -> Judged<Verdict> {
    let job = case.submit(
        "job",
        &Work {
            held: true,
            ..Work::new(Size::small(case.site), "true")
        },
    )?;
    case.run(&format!("scancel {}", job.id));
    case.await_records(&job, &[0])?;
    Ok(check(
        case,
        &job,
        &[(0, "cancelled")].into(),
        &BTreeMap::new(),
    ))
}

/// Of a job that the scheduler has forgotten, `why` and `wait` must say so, and must claim no outcome.
fn check_forgotten(case: &Case, job: &Job) -> Judged<Verdict> {
    // An array leaves the queue a moment after its last task.
    poll(|| {
        match case
            .run_as(User::Root, &format!("qstat -E {0} {0}[]", job.id))
            .stdout
        {
            listed if listed.is_empty() => Ok(()),
            listed => Err(listed),
        }
    });
    Ok(Verdict::of_all(["why", "wait"].map(|command| {
        let run = case.run(&format!("jobs {command} {}", job.id));
        let holds =
            run.code == 1 && run.stdout.is_empty() && run.stderr.contains("keeps no history");
        Verdict::true_if(holds, || {
            format!("{command} does not say that the job is forgotten: {run}")
        })
    })))
}

/// One verdict on all that `why`, `ls` and `wait` say about how the job ended.
fn check(case: &Case, job: &Job, truth: &Truth, fates: &BTreeMap<u32, Fate>) -> Verdict {
    let mut parts = Vec::new();
    for command in ["why", "ls"] {
        match case.ask(&format!("{command} {}", job.id)) {
            Ok(records) => {
                parts.extend(
                    records
                        .iter()
                        .map(|record| check_cause(command, record, truth)),
                );
                parts.extend(records.iter().map(|record| check_exit_code(record, fates)));
                let mut named: Vec<u32> = records
                    .iter()
                    .flat_map(|record| tasks_of(record, truth))
                    .collect();
                named.sort();
                // `why` may leave out the tasks that completed.
                let is_due =
                    |task: &&u32| named.contains(task) || command == "ls" || truth[task] != "none";
                let due: Vec<u32> = truth.keys().filter(is_due).copied().collect();
                parts.push(Verdict::true_if(named == due, || {
                    format!("{command} names the tasks {named:?}, not {due:?}")
                }));
            }
            Err(verdict) => parts.push(verdict),
        }
    }
    if truth.len() > 1 {
        parts.push(check_array_row(case, job, truth));
    }
    let (code, due) = (
        case.run(&format!("jobs wait {} --for 40s", job.id)).code,
        4 * i32::from(truth.values().any(|cause| *cause != "none")),
    );
    parts.push(Verdict::true_if(code == due, || {
        format!("wait exits with {code}, not {due}")
    }));
    Verdict::of_all(parts)
}

fn tasks_of(record: &Value, truth: &Truth) -> Vec<u32> {
    tasks_in(text(record, "id")).unwrap_or_else(|| truth.keys().copied().collect())
}

fn check_cause(command: &str, record: &Value, truth: &Truth) -> Verdict {
    let (id, said) = (text(record, "id"), text(record, "cause"));
    let words = format!("{}{}", text(record, "explanation"), text(record, "reason"));
    Verdict::of_all(
        tasks_of(record, truth)
            .iter()
            .map(|task| match (truth.get(task), said) {
                (None, _) => Verdict::False(format!(
                    "{command} shows {id}, which belongs to an older job with this number"
                )),
                (Some(cause), "unknown" | "") => {
                    Verdict::Unknown(format!("{command} has no cause for {cause}: {words}"))
                }
                (Some(cause), _) => Verdict::true_if(said == *cause, || {
                    format!("{command} gives {id} the cause {said} ({words}), not {cause}")
                }),
            }),
    )
}

fn check_exit_code(record: &Value, fates: &BTreeMap<u32, Fate>) -> Verdict {
    let task = record["task"].as_u64().unwrap_or(0) as u32;
    let (key, due) = match fates.get(&task) {
        // Above 127, Slurm's own record may be wrong.
        Some(Fate::Exits(code)) if *code < 128 => ("exit_code", *code),
        Some(Fate::Signal(signal)) => ("signal", *signal),
        _ => return Verdict::True,
    };
    Verdict::true_if(record.get(key).is_none_or(|said| *said == due), || {
        format!("its {key} is {}, not {due}", record[key])
    })
}

/// A table shows an array as one row, which must not give all failed tasks the cause of one.
fn check_array_row(case: &Case, job: &Job, truth: &Truth) -> Verdict {
    let table = case
        .run(&format!(
            "jobs ls {} --columns id,cause --no-header",
            job.id
        ))
        .stdout;
    Verdict::of_all(table.lines().map(|line| {
        let [id, said] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return Verdict::True;
        };
        let tasks = tasks_in(id).unwrap_or_else(|| truth.keys().copied().collect());
        let causes: Vec<&str> = tasks
            .iter()
            .filter_map(|task| truth.get(task).copied())
            .filter(|cause| *cause != "none")
            .collect();
        let is_one_of_several = causes.contains(&said) && causes.iter().any(|cause| *cause != said);
        Verdict::true_if(!is_one_of_several, || {
            format!("the row of ls gives {id} the cause {said}; its tasks had {causes:?}")
        })
    }))
}
