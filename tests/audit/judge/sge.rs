//! Grid Engine as the judge.

use std::sync::Arc;
use std::{env, fs};

use super::sge_site::{self, Resource, Resources};
use super::{End, Given, Judge, Record, Row, ask, megabytes, seconds};
use crate::site::Site;
use crate::support::{Real, State, User};
use crate::work::Work;

pub struct Sge {
    real: Arc<Real>,
    site: Site,
    resources: Resources,
}

impl Sge {
    pub fn new(real: Arc<Real>) -> Sge {
        let (site, resources) = sge_site::read(&real);
        Sge {
            real,
            site,
            resources,
        }
    }
}

/// The text of the first element that starts with `<start`.
fn text<'a>(xml: &'a str, start: &str) -> Option<&'a str> {
    Some(
        xml.split_once(&format!("<{start}"))?
            .1
            .split_once('>')?
            .1
            .split_once('<')?
            .0,
    )
}

fn row(xml: &str) -> Option<Row> {
    let code = text(xml, "state").filter(|_| text(xml, "JB_name") != Some("pass"))?;
    let states = [
        ("d", State::Changing),
        ("E", State::Error),
        ("sST", State::Suspended),
        ("r", State::Running),
        ("t", State::Changing),
        ("h", State::Held),
    ];
    let state = states
        .iter()
        .find(|(letters, _)| code.contains(|letter| letters.contains(letter)));
    Some(Row {
        job: text(xml, "JB_job_number")?.parse().unwrap(),
        task: text(xml, "tasks").map_or(0, |task| task.parse().unwrap()),
        state: state.map_or(State::Pending, |(_, state)| *state),
        reason: code.into(),
        begins_soon: false,
        is_booting: false,
    })
}

impl Judge for Sge {
    fn site(&self) -> &Site {
        &self.site
    }

    fn directives(&self, name: &str, work: &Work) -> String {
        let (size, Resources { memory, gpus, .. }) = (&work.size, &self.resources);
        let share =
            |resource: &Resource, total: u32| f64::from(total) / resource.multiplier(size.cpus);
        let options = [
            Some(format!("#$ -N {name} -cwd -j y -l h_rt={}", size.seconds)),
            size.queue.as_ref().map(|queue| format!("-q {queue}")),
            size.node.as_ref().map(|node| format!("-l hostname={node}")),
            (size.cpus > 1).then(|| format!("-pe smp {}", size.cpus)),
            size.megabytes
                .map(|total| format!("-l {}={}M", memory.name, share(memory, total).floor())),
            (size.gpus > 0).then(|| format!("-l {}={}", gpus.name, share(gpus, size.gpus))),
            size.exclusive.then(|| "-l exclusive=true".into()),
            (work.tasks > 0).then(|| format!("-t 1-{}", work.tasks)),
            work.throttle.map(|most| format!("-tc {most}")),
            work.held.then(|| "-h".into()),
        ];
        options
            .into_iter()
            .flatten()
            .chain(work.options.iter().cloned())
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn rows(&self) -> Vec<Row> {
        ask(&self.real, "qstat -u amy,bob -g d -xml")
            .split("<job_list")
            .filter_map(row)
            .collect()
    }

    fn records(&self, job: u64, name: &str) -> Vec<Record> {
        let path = format!(
            "{}/default/common/accounting",
            env::var("SGE_ROOT").unwrap()
        );
        let key = format!(":{name}:{job}:");
        let record = |line: &str| {
            // accounting(5) lists the fields.
            let fields: Vec<&str> = line.split(':').collect();
            let number = |index: usize| fields.get(index)?.parse::<u32>().ok();
            let end = match (number(11)?, number(12)?) {
                (0, code) => End::Exit(code),
                (37, _) | (100, 137) => End::Killed,
                (100, code) if code > 128 => End::Signal(code - 128),
                _ => End::Other,
            };
            Some(Record {
                task: number(35)?,
                end,
                seconds: number(13)?,
            })
        };
        fs::read_to_string(path)
            .unwrap_or_default()
            .lines()
            .filter(|line| line.contains(&key))
            .filter_map(record)
            .collect()
    }

    fn given(&self, job: u64, task: u32) -> Option<Given> {
        let listing = ask(&self.real, "qstat -u amy -s r -r -xml");
        let is_it = |xml: &&str| row(xml).is_some_and(|row| (row.job, row.task) == (job, task));
        let xml = listing.split("<job_list").find(is_it)?;
        let cpus = text(xml, "slots")?.parse().unwrap();
        let asked = |name: &str| text(xml, &format!("hard_request name=\"{name}\""));
        let total = |resource: &Resource, read: fn(&str) -> f64| {
            let amount = read(asked(&resource.name).unwrap_or(&resource.default))
                * resource.multiplier(cpus);
            (amount > 0.0).then_some(amount)
        };
        Some(Given {
            queue: text(xml, "queue_name")?.split('@').next()?.into(),
            nodes: 1,
            cpus,
            megabytes: total(&self.resources.memory, megabytes),
            ceiling_megabytes: total(&self.resources.memory_limit, megabytes),
            gpus: total(&self.resources.gpus, |count| count.parse().unwrap()).unwrap_or(0.0),
            gpu_model: None,
            seconds: asked("h_rt").and_then(seconds),
        })
    }

    fn await_pass(&self) {
        // This job fits nowhere, and qsub returns when the scheduler has found that out. The first one may end in the
        // middle of a pass.
        for _ in 0..2 {
            let run = self
                .real
                .as_root("qsub -now y -w n -b y -N pass -l arch=none true")
                .user(User::Amy)
                .run();
            assert!(
                run.stderr.contains("could not be scheduled"),
                "the scheduler did not try the job\n{run}"
            );
        }
    }
}
