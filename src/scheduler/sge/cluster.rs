//! Nodes and queues, put together from qhost, qstat and qconf.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use super::{
    NAME, Sge,
    instance::{self, Instance},
    qconf,
    qhost::{self, ExecHost},
    xml::Element,
};
use crate::{
    error::Result,
    model::{
        TimeLimit,
        cluster::{Node, NodeState, Queue, QueueState, total},
    },
    parallel::both,
    process::{Call, batches},
    scheduler::{cut_off, warn_unreadable},
};

/// The records that `read` finds in a whole document; `None` stands for one that made no sense.
fn fetch<T>(sge: &Sge, call: &Call, root: &str, read: fn(&Element) -> Vec<Option<T>>) -> Result<Vec<T>> {
    let reply = sge.ask(call)?;
    let root = sge.document(call, &reply, &[root])?;
    let records = Some(read(&root)).filter(|_| root.closed).ok_or_else(|| cut_off(call.program))?;
    warn_unreadable(&sge.host, call.program, records.iter().filter(|record| record.is_none()).count());
    Ok(records.into_iter().flatten().collect())
}

fn read_hosts(root: &Element) -> Vec<Option<ExecHost>> {
    root.all("host").filter(|host| host.attribute("name") != "global").map(ExecHost::read).collect()
}

fn read_instances(root: &Element) -> Vec<Option<Instance>> {
    root.children.iter().flat_map(|section| section.all("Queue-List")).map(Instance::from_qstat).collect()
}

fn read_summaries(root: &Element) -> Vec<Option<Queue>> {
    root.all("cluster_queue_summary").map(summary).collect()
}

fn hosts(sge: &Sge) -> Result<Vec<ExecHost>> {
    let qhost = sge.call("qhost").args(["-xml", "-q", "-F"]);
    // No option leaves the jobs out, so those of a user who has none are asked for.
    let qstat = sge.qstat("instances")?.args(["-f", "-F", "h_rt,s_rt", "-explain", "cE", "-s", "r", "-u", "nobody"]);
    let (hosts, instances) =
        both(|| fetch(sge, &qhost, "qhost", read_hosts), || fetch(sge, &qstat, "job_info", read_instances));
    let mut hosts: BTreeMap<String, ExecHost> = hosts?.into_iter().map(|host| (host.name.clone(), host)).collect();
    // qstat knows more of an instance, but a site's default options can hide some from it.
    for instance in instances? {
        let host = hosts.entry(instance.host.clone()).or_insert_with(|| ExecHost::named(&instance.host));
        host.instances.retain(|known| known.queue != instance.queue);
        host.instances.push(instance);
    }
    let mut hosts: Vec<ExecHost> = hosts.into_values().collect();
    hosts.iter_mut().for_each(|host| host.instances.sort_by(|a, b| a.queue.cmp(&b.queue)));
    count_gpus(sge, &mut hosts)?;
    Ok(hosts)
}

/// qhost tells only what is left of a resource. How much there is stands in each host's configuration.
fn count_gpus(sge: &Sge, hosts: &mut [ExecHost]) -> Result<()> {
    let names: Vec<String> =
        hosts.iter().filter(|host| host.gpus_left.is_some()).map(|host| host.name.clone()).collect();
    let mut configured = HashMap::new();
    for batch in batches(&names).filter(|_| sge.host.find("qconf").is_some()) {
        let call = sge.call("qconf").topic("hosts").args(batch.iter().flat_map(|name| ["-se", name]));
        for table in format!("\n{}", sge.reach(&call)?.stdout.replace("\\\n", " ")).split("\nhostname ").skip(1) {
            let name = table.split_whitespace().next().unwrap_or_default();
            configured
                .insert(name.to_string(), qconf::setting(table, "complex_values").unwrap_or_default().to_string());
        }
    }
    for host in hosts {
        let (Some((resource, _)), Some(values)) = (host.gpus_left, configured.get(&host.name)) else { continue };
        let mut values = values.split([',', ' ']).filter_map(|value| value.split_once('='));
        host.gpus = values.find(|(name, _)| *name == resource).and_then(|(_, value)| qhost::amount(value));
    }
    Ok(())
}

pub fn nodes(sge: &Sge) -> Result<Vec<Node>> {
    Ok(hosts(sge)?.iter().map(ExecHost::node).collect())
}

pub fn queues(sge: &Sge) -> Result<Vec<Queue>> {
    // Only the summary lists a queue that has no host.
    let call = sge.qstat("queues")?.args(["-g", "c"]);
    let (queues, hosts) = both(|| fetch(sge, &call, "job_info", read_summaries), || hosts(sge));
    let (mut queues, hosts) = (queues?, hosts?);
    let mut members: HashMap<&str, Vec<(&ExecHost, &Instance)>> = HashMap::new();
    for host in &hosts {
        host.instances.iter().for_each(|instance| members.entry(&instance.queue).or_default().push((host, instance)));
    }
    let default = default_queues(sge);
    for queue in &mut queues {
        queue.default = default.iter().any(|name| queue.name == name);
        members.get(&*queue.name).into_iter().for_each(|members| fill(queue, members));
    }
    Ok(queues)
}

fn summary(element: &Element) -> Option<Queue> {
    let (slots, available): (u32, u32) = (element.number("total")?, element.number("available")?);
    let out_of_service = element.number("manual_intervention").unwrap_or(0);
    let is_up = out_of_service < slots;
    Some(Queue {
        scheduler: NAME,
        name: element.child("name")?.text().into(),
        state: if is_up { QueueState::Up } else { QueueState::Down },
        reason: if is_up { "" } else { "no slots in service" }.into(),
        node_count: (slots == 0).then_some(0),
        cpus: Some(slots),
        // What it calls available includes reserved slots.
        cpus_free: Some(available.saturating_sub(element.number("resv").unwrap_or(0))),
        ..Queue::default()
    })
}

fn fill(queue: &mut Queue, members: &[(&ExecHost, &Instance)]) {
    let instances = || members.iter().map(|(_, instance)| *instance);
    let sum =
        |amount: fn(&ExecHost, &Instance) -> Option<u32>| total(members.iter().map(|(host, it)| amount(host, it)));
    queue.node_count = u32::try_from(members.len()).ok();
    queue.cpus_free = sum(|host, instance| Some(host.free_in(instance)));
    queue.gpus = sum(|host, _| host.gpus);
    queue.gpus_free = sum(|host, instance| match instance.closure() {
        Some(_) => Some(0),
        None => host.gpus_left.map(|(_, left)| left).or(host.gpus),
    });
    // A job goes to whichever host allows it enough time.
    let longest = instances().map(|instance| instance.time_limit).max_by_key(|limit| match limit {
        TimeLimit::Unknown => 0,
        limit => limit.seconds().unwrap_or(u64::MAX),
    });
    queue.time_limit = longest.unwrap_or_default();
    queue.native_state = instance::letters(instances()).into();
    // A host that is merely overloaded is still in service.
    let closures = instances().map(|instance| instance.closure().filter(|(state, _)| *state != NodeState::Allocated));
    (queue.state, queue.reason) = match closures.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().min()) {
        None => (QueueState::Up, "".into()),
        Some((NodeState::Unknown, reason)) => (QueueState::Unknown, reason.into()),
        Some((_, reason)) => (QueueState::Down, reason.into()),
    };
}

/// Grid Engine has no default queue, unless the site's or the user's default options for qsub name one.
fn default_queues(sge: &Sge) -> Vec<String> {
    let own = sge.host.var("HOME").map(|home| Path::new(&home).join(".sge_request"));
    let texts =
        [sge.common_dir().join("sge_request")].into_iter().chain(own).filter_map(|path| sge.host.read_text(&path));
    let text = texts.collect::<Vec<_>>().join("\n");
    let words: Vec<&str> =
        text.lines().flat_map(|line| line.split('#').next().unwrap_or_default().split_whitespace()).collect();
    let in_force = words.rsplit(|word| *word == "-clear").next().unwrap_or_default();
    let lists = in_force.windows(2).filter(|pair| pair[0] == "-q").flat_map(|pair| pair[1].split(','));
    lists.map(|name| name.split('@').next().unwrap_or_default().into()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const VALUE: &str = "[0-9]{1,2}|[0-9]{9,11}|-?[0-9.:]{0,12}[GTk]?|[a-zA-Z]{0,3}|inf|NaN|(?s:.{0,5})";
    const DOCUMENT: &str = "<qhost><host name='h'><hostvalue name='num_proc'>$</hostvalue>\
        <hostvalue name='np_load_avg'>$</hostvalue><hostvalue name='mem_total'>$</hostvalue>\
        <resourcevalue name='slots' dominance='hc'>$</resourcevalue><resourcevalue name='gpu' dominance='hc'>$</resourcevalue>\
        <queue name='q'><v name='slots'>$</v><v name='slots_used'>$</v><v name='state_string'>$</v></queue></host>\
        <queue_info><Queue-List><name>r@h</name><slots_total>$</slots_total><slots_used>$</slots_used>\
        <resource name='h_rt'>$</resource></Queue-List></queue_info>\
        <cluster_queue_summary><name>q</name><total>$</total><available>$</available></cluster_queue_summary></qhost>$";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::with_cases(2_000) })]

        #[test]
        fn no_document_panics_or_has_more_free_than_there_is(values in prop::collection::vec(VALUE, 14), bytes: Vec<u8>) {
            let filled: String = DOCUMENT.split('$').zip(&values).flat_map(|(text, value)| [text, value]).collect();
            for text in [filled, format!("<qhost><host name='h'>{}", String::from_utf8_lossy(&bytes))] {
                let Some(root) = Element::parse(&text, &["qhost"]) else { continue };
                read_summaries(&root);
                for mut host in read_hosts(&root).into_iter().flatten() {
                    host.instances.extend(read_instances(&root).into_iter().flatten());
                    fill(&mut Queue::default(), &host.instances.iter().map(|it| (&host, it)).collect::<Vec<_>>());
                    let node = host.node();
                    prop_assert!(node.cpus_free.unwrap_or(0) <= node.cpus.unwrap_or(0));
                }
            }
        }
    }
}
