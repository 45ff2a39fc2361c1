//! PBS as the judge. Ended jobs come from its accounting files, which exist with history on and off.

use std::fs;
use std::sync::Arc;

use super::{End, Given, Judge, Record, Row, ask, megabytes, seconds, value};
use crate::site::{Place, Site};
use crate::support::{Real, State, eventually};
use crate::work::Work;

const HOME: &str = "/run/pbs/server";

pub struct Pbs {
    real: Arc<Real>,
    site: Site,
}

impl Pbs {
    pub fn new(real: Arc<Real>) -> Pbs {
        let site = read_site(&real);
        Pbs { real, site }
    }
}

fn attribute<'a>(record: &'a str, key: &str) -> Option<&'a str> {
    Some(
        record
            .split_once(&format!(" {key} = "))?
            .1
            .split_once('\n')?
            .0,
    )
}

/// Reads `500mb` or `4gb`.
fn size(text: &str) -> f64 {
    megabytes(&text.to_uppercase().replace('B', ""))
}

/// The job and the task in `12.node01`, `12[].node01` or `12[3].node01`. An array itself has no task.
fn numbers(id: &str) -> Option<(u64, Option<u32>)> {
    let mut parts = id.split('.').next()?.split(['[', ']']);
    let job = parts.next()?.parse().ok()?;
    Some((job, parts.next().map_or(Some(0), |task| task.parse().ok())))
}

/// The files of a log directory, as one text.
fn read_logs(directory: &str) -> String {
    let files = fs::read_dir(format!("{HOME}/{directory}")).unwrap();
    files
        .map(|file| String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).into_owned())
        .collect()
}

fn read_site(real: &Real) -> Site {
    let nodes = ask(real, "pbsnodes -av");
    let mut places = Vec::new();
    // The other queues only route jobs, or run one at a time.
    for queue in ["workq", "debug", "gpu"] {
        let settings = ask(real, format!("qstat -Q -f -w {queue}"));
        let own = attribute(&settings, "hasnodes").map(|_| queue);
        for node in nodes
            .split_terminator("\n\n")
            .filter(|node| attribute(node, "queue") == own)
        {
            let available = |name| attribute(node, &format!("resources_available.{name}"));
            let cpus = available("ncpus").unwrap().parse().unwrap();
            places.push(Place {
                queue: queue.into(),
                node: node.lines().next().unwrap().into(),
                cpus,
                usable_cpus: cpus,
                megabytes: size(available("mem").unwrap()) as u32,
                gpus: available("ngpus").map_or(0, |count| count.parse().unwrap()),
                gpu_model: available("gpu_model").map(String::from),
                time_limit_seconds: attribute(&settings, "resources_max.walltime")
                    .and_then(seconds),
                ..Place::default()
            });
        }
    }
    Site {
        places,
        threads_per_core: 1,
        counts_memory: true,
        has_exclusive_jobs: true,
        shows_nodes: true,
        forgets_ended_jobs: !ask(real, "qstat -B -f -w").contains("job_history_enable = True"),
        ..Site::default()
    }
}

impl Judge for Pbs {
    fn site(&self) -> &Site {
        &self.site
    }

    fn directives(&self, name: &str, work: &Work) -> String {
        let size = &work.size;
        let chunk = [
            Some(format!("ncpus={}", size.cpus)),
            size.megabytes.map(|total| format!("mem={total}mb")),
            size.node.as_ref().map(|node| format!("host={node}")),
            (size.gpus > 0).then(|| format!("ngpus={}", size.gpus)),
            size.gpu_model
                .as_ref()
                .map(|model| format!("gpu_model={model}")),
        ];
        let chunk = Vec::from_iter(chunk.into_iter().flatten()).join(":");
        let throttle = work
            .throttle
            .map(|most| format!("%{most}"))
            .unwrap_or_default();
        let options = [
            Some(format!(
                "#PBS -N {name} -j oe -k oed -l walltime={},select=1:{chunk}",
                size.seconds
            )),
            size.queue.as_ref().map(|queue| format!("-q {queue}")),
            size.exclusive.then(|| "-l place=exclhost".into()),
            (work.tasks > 0).then(|| format!("-J 1-{}{throttle}", work.tasks)),
            work.held.then(|| "-h".into()),
        ];
        let options = options
            .into_iter()
            .flatten()
            .chain(work.options.iter().cloned());
        Vec::from_iter(options).join(" ") + "\ncd \"$PBS_O_WORKDIR\""
    }

    fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        // A subjob that waits has the state Q, whatever keeps its array waiting.
        let mut is_held = false;
        for record in ask(&self.real, "qstat -f -w -t").split("Job Id: ").skip(1) {
            let (job, task) = numbers(record).unwrap();
            let code = attribute(record, "job_state").unwrap();
            if task.is_none_or(|task| task == 0) {
                is_held = attribute(record, "Hold_Types") != Some("n");
            }
            let state = match (code, attribute(record, "substate").unwrap()) {
                ("X", _) => continue,
                ("H", _) if record.contains("too many failed attempts") => State::Error,
                ("Q" | "W" | "H", _) if is_held => State::Held,
                ("Q" | "W", _) => State::Pending,
                ("R", "41" | "42") if !record.contains(" terminated by ") => State::Running,
                ("S", _) => State::Suspended,
                _ => State::Changing,
            };
            rows.extend(task.map(|task| Row {
                job,
                task,
                state,
                reason: attribute(record, "comment").unwrap_or(code).into(),
                begins_soon: false,
                is_booting: false,
            }));
        }
        rows
    }

    fn records(&self, job: u64, _: &str) -> Vec<Record> {
        let record = |line: &str| {
            let [_, "E", id, fields] = line.splitn(4, ';').collect::<Vec<_>>()[..] else {
                return None;
            };
            let task = numbers(id).filter(|(own, _)| *own == job)?.1?;
            let end = match value(fields, &[' '], "Exit_status")?.parse::<i32>().ok()? {
                -29 => End::Timeout,
                // qdel sends SIGTERM, and then SIGKILL. The script may get it before the shell around it does.
                143 | 265 | 271 => End::Cancelled,
                code @ 0..256 => End::Exit(code as u32),
                _ => End::Other,
            };
            let seconds = value(fields, &[' '], "resources_used.walltime").and_then(seconds);
            Some(Record {
                task,
                end,
                seconds: seconds.unwrap_or(0),
            })
        };
        read_logs("server_priv/accounting")
            .lines()
            .filter_map(record)
            .collect()
    }

    fn given(&self, job: u64, task: u32) -> Option<Given> {
        let id = if task == 0 {
            job.to_string()
        } else {
            format!("{job}[{task}]")
        };
        let record = self.real.as_root(format!("qstat -f -w {id}")).run().stdout;
        let chunks = attribute(&record, "exec_vnode")?;
        let total = |name: &str, read: fn(&str) -> f64| {
            let each = chunks
                .split('+')
                .filter_map(|chunk| value(chunk, &[':', ')'], name));
            each.map(read).reduce(|a, b| a + b)
        };
        let count = |name| total(name, |count| count.parse().unwrap()).unwrap_or(0.0);
        let select = attribute(&record, "Resource_List.select")?;
        Some(Given {
            queue: attribute(&record, "queue")?.into(),
            nodes: chunks.split('+').count() as u32,
            cpus: count("ncpus") as u32,
            megabytes: total("mem", size),
            ceiling_megabytes: attribute(&record, "Resource_List.mem").map(size),
            gpus: count("ngpus"),
            gpu_model: value(select, &[':'], "gpu_model").map(String::from),
            seconds: attribute(&record, "Resource_List.walltime").and_then(seconds),
        })
    }

    fn await_pass(&self) {
        let passes = || {
            read_logs("sched_logs")
                .matches("Leaving Scheduling Cycle")
                .count()
        };
        // The first pass may have begun before this call.
        for _ in 0..2 {
            let before = passes();
            ask(&self.real, "qmgr -c 'set server scheduling=True'");
            eventually("a pass of the scheduler", || passes() > before);
        }
    }
}
