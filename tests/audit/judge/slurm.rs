//! Slurm as the judge.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::{End, Given, Judge, Record, Row, ask, megabytes, seconds, slurm_site, value};
use crate::site::Site;
use crate::support::{Real, State};
use crate::work::Work;

pub struct Slurm {
    real: Arc<Real>,
    site: Site,
}

impl Slurm {
    pub fn new(real: Arc<Real>) -> Slurm {
        Slurm {
            site: slurm_site::read(&real),
            real,
        }
    }

    /// How often the main scheduler and the backfill scheduler have run.
    fn cycles(&self) -> (u64, u64) {
        let text = ask(&self.real, "sdiag");
        let mut counts = text.lines().filter_map(|line| {
            line.trim()
                .strip_prefix("Total cycles:")?
                .trim()
                .parse()
                .ok()
        });
        (counts.next().unwrap(), counts.next().unwrap())
    }

    fn row(&self, line: &str) -> Option<Row> {
        let [job, task, code, start, queue, reason] = line.splitn(6, '|').collect::<Vec<_>>()[..]
        else {
            panic!("squeue printed {line}")
        };
        let state = match code {
            "CD" | "F" | "CA" | "TO" | "OOM" | "NF" | "PR" | "BF" | "DL" => return None,
            "PD" if reason.to_lowercase().contains("held") => State::Held,
            "PD" => State::Pending,
            "RH" => State::Held,
            "R" => State::Running,
            "S" | "ST" => State::Suspended,
            _ => State::Changing,
        };
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_secs();
        Some(Row {
            job: job.parse().unwrap(),
            task: task.parse().unwrap_or(0),
            state,
            reason: reason.into(),
            begins_soon: reason == "BeginTime"
                && start.parse().is_ok_and(|start: u64| start < now + 300),
            is_booting: state != State::Pending
                && self
                    .site
                    .places_in(queue)
                    .iter()
                    .any(|place| place.is_cloud),
        })
    }
}

impl Judge for Slurm {
    fn site(&self) -> &Site {
        &self.site
    }

    fn directives(&self, name: &str, work: &Work) -> String {
        let size = &work.size;
        let model = size
            .gpu_model
            .as_ref()
            .map_or(String::new(), |model| format!("{model}:"));
        let throttle = work
            .throttle
            .map_or(String::new(), |most| format!("%{most}"));
        let options = [
            Some(format!(
                "#SBATCH -J {name} -t {}",
                size.seconds.div_ceil(60)
            )),
            size.queue.as_ref().map(|queue| format!("-p {queue}")),
            size.node.as_ref().map(|node| format!("-w {node}")),
            (size.cpus > 1).then(|| format!("-c {}", size.cpus)),
            size.megabytes
                .map(|megabytes| format!("--mem={megabytes}M")),
            (size.gpus > 0).then(|| format!("--gres=gpu:{model}{}", size.gpus)),
            size.exclusive.then(|| "--exclusive".into()),
            (work.tasks > 0).then(|| format!("-a 1-{}{throttle}", work.tasks)),
            work.held.then(|| "-H".into()),
        ];
        options
            .into_iter()
            .flatten()
            .chain(work.options.iter().cloned())
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn rows(&self) -> Vec<Row> {
        ask(&self.real, "squeue -ahr -o %F|%K|%t|%S|%P|%r")
            .lines()
            .filter_map(|line| self.row(line))
            .collect()
    }

    fn records(&self, job: u64, name: &str) -> Vec<Record> {
        let text = ask(
            &self.real,
            format!("sacct -anXP -j {job} -o jobid,jobname,state,exitcode,elapsedraw"),
        );
        let record = |line: &str| {
            let [id, own_name, state, codes, seconds] = line.split('|').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let (code, signal) = codes.split_once(':')?;
            let end = match state.split(' ').next()? {
                "PENDING" | "RUNNING" | "SUSPENDED" | "REQUEUED" => return None,
                "COMPLETED" | "FAILED" if signal == "0" => End::Exit(code.parse().ok()?),
                "FAILED" => End::Signal(signal.parse().ok()?),
                "CANCELLED" => End::Cancelled,
                "TIMEOUT" => End::Timeout,
                _ => End::Other,
            };
            let task = id
                .split_once('_')
                .map_or(Some(0), |(_, task)| task.parse().ok())?;
            (own_name == name).then_some(Record {
                task,
                end,
                seconds: seconds.parse().ok()?,
            })
        };
        text.lines().filter_map(record).collect()
    }

    fn given(&self, job: u64, task: u32) -> Option<Given> {
        let id = if task == 0 {
            job.to_string()
        } else {
            format!("{job}_{task}")
        };
        let text = self
            .real
            .as_root(format!("scontrol -d show job {id}"))
            .run()
            .stdout;
        let field = |key| value(&text, &[' ', '\n'], key);
        field("JobState").filter(|state| *state == "RUNNING")?;
        let (nodes, cpus): (u32, u32) = (
            field("NumNodes")?.parse().ok()?,
            field("NumCPUs")?.parse().ok()?,
        );
        // Where memory is not consumable, Slurm allocates none and only keeps the request.
        let asked = |key, count: u32| field(key).map(|size| megabytes(size) * f64::from(count));
        let memory = value(field("AllocTRES").or(field("TRES"))?, &[','], "mem").map(megabytes);
        let memory = memory
            .or(asked("MinMemoryNode", nodes))
            .or(asked("MinMemoryCPU", cpus))
            .filter(|all| *all > 0.0);
        let gpus: Vec<_> =
            slurm_site::resources(field("JOB_GRES").unwrap_or_default(), "gpu").collect();
        Some(Given {
            queue: field("Partition")?.into(),
            nodes,
            cpus,
            megabytes: memory,
            ceiling_megabytes: memory,
            gpus: gpus.iter().map(|(_, count)| count).sum::<u32>().into(),
            gpu_model: gpus.first().and_then(|(model, _)| model.clone()),
            seconds: seconds(field("TimeLimit")?),
        })
    }

    fn await_pass(&self) {
        // The backfill scheduler counts no cycle when it has nothing to try.
        const BACKFILL_PATIENCE: Duration = Duration::from_secs(3);
        let (start, (main, backfill)) = (Instant::now(), self.cycles());
        loop {
            sleep(Duration::from_millis(500));
            let now = self.cycles();
            if now.0 >= main + 2 && (now.1 > backfill || start.elapsed() > BACKFILL_PATIENCE) {
                return;
            }
        }
    }
}
