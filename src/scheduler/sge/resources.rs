//! CPUs, memory and GPUs in a site's own terms: a parallel environment, and resources that count for each slot.

use super::{
    Sge,
    qconf::setting,
    values::{GPU_RESOURCES, MEMORY_RESOURCES, Requests},
};
use crate::{
    error::{Error, Result},
    model::request::SiteNames,
};

/// What sites usually call the environment for threads on one node. These are looked at first.
const USUAL_ENVIRONMENTS: [&str; 8] = ["smp", "sharedmem", "threaded", "threads", "openmp", "omp", "shm", "serial"];

/// A resource that a job may ask for.
#[derive(Debug, PartialEq)]
pub struct Resource {
    pub name: String,
    shortcut: String,
    is_consumable: bool,
    /// A request counts once, not for each slot.
    pub per_job: bool,
}

impl Resource {
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.shortcut == name
    }

    pub fn divisor(&self, slots: u32) -> u32 {
        if self.per_job { 1 } else { slots.max(1) }
    }

    /// The request that gives a job of so many slots at least these bytes.
    pub fn of_bytes(&self, bytes: u64, slots: u32) -> (String, String) {
        let kilobytes = bytes.div_ceil(1024 * u64::from(self.divisor(slots)));
        let (count, unit) = [(1 << 20, 'G'), (1 << 10, 'M')]
            .into_iter()
            .find_map(|(size, unit)| kilobytes.is_multiple_of(size).then_some((kilobytes / size, unit)))
            .unwrap_or((kilobytes, 'K'));
        (self.name.clone(), format!("{count}{unit}"))
    }

    /// The request that comes to this count over all slots. It is rounded down, or it would take one more.
    pub fn of_count(&self, count: u32, slots: u32) -> (String, String) {
        let share = (f64::from(count) / f64::from(self.divisor(slots)) * 1e6).floor() / 1e6;
        (self.name.clone(), share.to_string())
    }
}

fn resources(table: &str) -> Vec<Resource> {
    let resource = |line: &str| {
        let [name, shortcut, _, _, requestable, consumable, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (is_consumable, per_job) = (consumable != "NO", matches!(consumable, "JOB" | "HOST"));
        (requestable != "NO").then(|| Resource { name: name.into(), shortcut: shortcut.into(), is_consumable, per_job })
    };
    table.lines().filter(|line| !line.starts_with('#')).filter_map(resource).collect()
}

/// The one that the user named, or that the job already asks for, or that the site counts, or else the first.
fn choose(
    mut all: Vec<Resource>,
    usual: &[&str],
    named: Option<&str>,
    requests: &Requests,
    flag: &str,
) -> Result<Resource> {
    let find = |test: &dyn Fn(&Resource) -> bool| {
        usual.iter().find_map(|name| all.iter().position(|resource| resource.is_called(name) && test(resource)))
    };
    let position = match named {
        Some(name) => all
            .iter()
            .position(|resource| resource.is_called(name))
            .ok_or_else(|| Error::unknown("resource", name, all.iter().map(|resource| resource.name.as_str())))?,
        None => find(&|resource| requests.0.iter().any(|(name, _)| resource.is_called(name)))
            .or_else(|| find(&|resource| resource.is_consumable))
            .or_else(|| find(&|_| true))
            .ok_or_else(|| {
                Error::usage(format!("this site has none of the resources {}", usual.join(", ")))
                    .hint(format!("'qconf -sc' lists its resources; name one with {flag}"))
            })?,
    };
    Ok(all.swap_remove(position))
}

impl Sge {
    pub(super) fn memory_resource(&self, names: &SiteNames, requests: &Requests) -> Result<Resource> {
        let all = resources(&self.qconf(&["-sc"])?);
        choose(all, &MEMORY_RESOURCES, names.memory.as_deref(), requests, "--memory-resource")
    }

    /// One that a job already asks for.
    pub(super) fn resource(&self, name: &str) -> Result<Resource> {
        choose(resources(&self.qconf(&["-sc"])?), &[], Some(name), &Requests::default(), "")
    }

    pub(super) fn gpu_resource(&self, names: &SiteNames, requests: &Requests) -> Result<Resource> {
        choose(resources(&self.qconf(&["-sc"])?), &GPU_RESOURCES, names.gpus.as_deref(), requests, "--gpu-resource")
    }

    /// An environment that keeps all slots on one node, and that a queue offers to this user.
    pub(super) fn parallel_environment(&self, queue: Option<&str>) -> Result<String> {
        let mut names = self.names("-spl")?;
        names.sort_by_key(|name| USUAL_ENVIRONMENTS.iter().position(|usual| usual == name).unwrap_or(usize::MAX));
        for name in &names {
            if setting(&self.qconf(&["-sp", name])?, "allocation_rule") == Some("$pe_slots") {
                let call = self.call("qselect").topic(name).args(["-pe", name, "-U", self.host.user()?]);
                let offers = self.reach(&call.args(queue.into_iter().flat_map(|queue| ["-q", queue])))?;
                if offers.succeeded() && offers.stdout.contains('@') {
                    return Ok(name.clone());
                }
            }
        }
        let place = queue.map_or("this site".into(), |queue| format!("queue {queue}"));
        let hint = match names.is_empty() {
            true => "ask for one CPU, or ask your cluster's support".into(),
            false => format!("name one with --pe: {}", names.join(", ")),
        };
        Err(Error::usage(format!("{place} has no parallel environment for several CPUs on one node")).hint(hint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "#name shortcut type relop requestable consumable default urgency\n\
        h_vmem h_vmem MEMORY <= YES NO 0 0\n\
        h_rss h_rss MEMORY <= NO YES 0 0\n\
        mem_free mf MEMORY <= YES YES 0 0\n\
        virtual_free vf MEMORY <= YES JOB 0 0\n";

    fn request(named: Option<&str>, already: &str) -> (String, String) {
        let chosen = choose(resources(TABLE), &MEMORY_RESOURCES, named, &Requests::in_options(already), "");
        chosen.unwrap().of_bytes(6 << 30, 4)
    }

    #[test]
    fn memory_is_asked_for_as_the_site_counts_it() {
        assert_eq!(request(None, ""), ("mem_free".into(), "1536M".into()));
        assert_eq!(request(None, "-l vf=1G"), ("virtual_free".into(), "6G".into()));
        assert_eq!(request(Some("h_vmem"), "-l vf=1G"), ("h_vmem".into(), "1536M".into()));
    }
}
