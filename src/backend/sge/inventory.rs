//! Nodes and queues, put together from qhost, qstat and qconf.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::{
    Sge,
    counting::{Counting, is_gpu_name, model_counted_by},
    defaults, free,
    free::UserQuotas,
    instance,
    instance::{Instance, Offer},
    qconf::Table,
    qhost::ExecHost,
    slots,
    xml::Element,
};
use crate::{
    backend::common::{truncated_output, warn_unreadable},
    error::Result,
    machine::process::Call,
    model::{
        TimeLimit,
        cluster::{Node, NodeState, Queue, QueueState, total},
    },
    parallel::both,
};

/// Runs the call and returns the records that `read` finds. `read` gives `None` for a record that
/// it cannot parse.
fn fetch<T>(
    sge: &Sge,
    call: &Call,
    root: &str,
    read: fn(&Element) -> Vec<Option<T>>,
) -> Result<Vec<T>> {
    let reply = sge.query(call)?;
    let root = sge.document(call, &reply, &[root])?;
    if !root.closed {
        return Err(truncated_output(call.program));
    }
    let records = read(&root);
    warn_unreadable(
        &sge.runner,
        call.program,
        records.iter().filter(|record| record.is_none()).count(),
    );
    Ok(records.into_iter().flatten().collect())
}

fn read_hosts(root: &Element) -> Vec<Option<ExecHost>> {
    root.all("host")
        .filter(|host| host.attribute("name") != "global")
        .map(ExecHost::read)
        .collect()
}

fn read_instances(root: &Element) -> Vec<Option<Instance>> {
    root.children
        .iter()
        .flat_map(|section| section.all("Queue-List"))
        .map(Instance::from_qstat)
        .collect()
}

fn read_summaries(root: &Element) -> Vec<Option<Queue>> {
    root.all("cluster_queue_summary").map(summary).collect()
}

fn instances(sge: &Sge) -> Result<Vec<Instance>> {
    // Only the needed resources are listed. All of them would give dozens of times as much output.
    let counting = sge.counting();
    let wanted = counting
        .complexes
        .iter()
        .filter(|it| it.is_consumable() || is_gpu_name(&it.name));
    let names = ["h_rt", "s_rt"]
        .into_iter()
        .chain(wanted.map(|complex| &*complex.name))
        .join(",");
    // qstat has no option to leave jobs out, so the call selects a user who has none.
    let options = [
        "-f", "-F", &names, "-explain", "cE", "-s", "r", "-u", "nobody",
    ];
    fetch(
        sge,
        &sge.qstat("instances")?.args(options),
        "job_info",
        read_instances,
    )
}

/// Every host with its queue instances.
pub fn hosts(sge: &Sge) -> Result<Vec<ExecHost>> {
    let qhost = sge.call("qhost").args(["-xml", "-q", "-F"]);
    let (hosts, instances) = both(
        || fetch(sge, &qhost, "qhost", read_hosts),
        || instances(sge),
    );
    let mut hosts: BTreeMap<String, ExecHost> = hosts?
        .into_iter()
        .map(|host| (host.name.clone(), host))
        .collect();
    // qstat knows more of an instance, but a site's default options can hide some from it.
    for instance in instances? {
        let host = hosts
            .entry(instance.host.clone())
            .or_insert_with(|| ExecHost::named(&instance.host));
        host.instances.retain(|known| known.queue != instance.queue);
        host.instances.push(instance);
    }
    let mut hosts: Vec<ExecHost> = hosts.into_values().collect();
    for host in &mut hosts {
        host.instances.sort_by(|a, b| a.queue.cmp(&b.queue));
    }
    Ok(hosts)
}

/// Every host, with how much it has and how much of that is free.
fn hosts_with_free_resources(sge: &Sge) -> Result<Vec<ExecHost>> {
    let with_totals = || {
        let mut hosts = hosts(sge)?;
        add_totals(sge, &sge.counting(), &mut hosts).map(|()| hosts)
    };
    let (hosts, user_quotas) = both(with_totals, || UserQuotas::read(sge));
    let mut hosts = hosts?;
    free::assign(sge, &sge.counting(), &user_quotas, &mut hosts);
    Ok(hosts)
}

/// Sets the total GPUs and memory of each host. qhost prints only what is left, so the totals come
/// from the settings of the hosts and queues.
fn add_totals(sge: &Sge, counting: &Counting, hosts: &mut [ExecHost]) -> Result<()> {
    let is_gpus = |offer: &Offer| offer.source != 'f' && counting.counts_gpus(&offer.name);
    let is_counted =
        |offer: &Offer| is_gpus(offer) || (offer.source == 'c' && counting.is_memory(&offer.name));
    let names: Vec<String> = hosts
        .iter()
        .filter(|host| host.own_offers().any(is_counted))
        .map(|host| host.name.clone())
        .collect();
    let with_own_gpus: Vec<String> = hosts
        .iter()
        .flat_map(|host| &host.instances)
        .filter(|it| {
            it.offers
                .iter()
                .any(|offer| offer.layer == 'q' && is_gpus(offer))
        })
        .map(|instance| format!("{}@{}", instance.queue, instance.host))
        .collect();
    let (of_hosts, of_queues) = both(
        || sge.host_settings(&names),
        || sge.instance_settings(&with_own_gpus),
    );
    let of_hosts = of_hosts?;
    let of_queues = of_queues?;
    let gpus_in =
        |table: &Table| counting.sum_gpus(|it| it.amount(table.value("complex_values", &it.name)?));
    for host in hosts {
        let own = of_hosts.get(&host.name);
        host.gpus = if host.own_offers().any(is_gpus) {
            let in_queues = host
                .instances
                .iter()
                .filter_map(|it| gpus_in(of_queues.get(&it.queue, &host.name)?));
            own.and_then(gpus_in)
                .or(in_queues.reduce(f64::max))
                .map(|count| count as u32)
        } else {
            let has_shared_gpus = host.offers.iter().any(is_gpus);
            (!host.may_hide_gpus(counting) && !has_shared_gpus).then_some(0)
        };
        for complex in counting.defined_gpus() {
            if model_counted_by(&complex.name).is_some()
                && let Some(value) = own.and_then(|it| it.value("complex_values", &complex.name))
                && let Some(total) = complex.amount(value).filter(|total| *total >= 1.0)
            {
                host.model_counters
                    .push((complex.name.clone(), total as u32));
            }
        }
        // A site may allocate more memory than a host has.
        let counted = counting
            .memory
            .iter()
            .filter_map(|it| it.amount(own?.value("complex_values", &it.name)?));
        host.memory = host.memory.max(
            counted
                .reduce(f64::min)
                .filter(|it| it.is_finite())
                .map(|bytes| bytes as u64),
        );
    }
    Ok(())
}

pub fn nodes(sge: &Sge) -> Result<Vec<Node>> {
    let hosts = hosts_with_free_resources(sge)?;
    let counting = sge.counting();
    let cluster = sge.cluster();
    let node = |host: &ExecHost| Node {
        cluster_name: cluster.as_str().into(),
        ..host.node(&counting)
    };
    Ok(hosts.iter().map(node).collect())
}

pub fn queues(sge: &Sge) -> Result<Vec<Queue>> {
    // Only the summary lists a queue that has no host.
    let call = sge.qstat("queues")?.args(["-g", "c"]);
    let (queues, hosts) = both(
        || fetch(sge, &call, "job_info", read_summaries),
        || hosts_with_free_resources(sge),
    );
    let mut queues = queues?;
    let hosts = hosts?;
    let mut members: HashMap<&str, Vec<(&ExecHost, &Instance)>> = HashMap::new();
    for host in &hosts {
        for instance in &host.instances {
            members
                .entry(&instance.queue)
                .or_default()
                .push((host, instance));
        }
    }
    let default = defaults::queues(sge);
    for queue in &mut queues {
        queue.default = default.iter().any(|name| queue.name == name);
        if let Some(members) = members.get(&*queue.name) {
            fill(queue, members);
        }
    }
    Ok(queues)
}

fn summary(element: &Element) -> Option<Queue> {
    let (slots, available): (u32, u32) = (element.number("total")?, element.number("available")?);
    let out_of_service = element.number("manual_intervention").unwrap_or(0);
    let is_up = out_of_service < slots;
    Some(Queue {
        name: element.child("name")?.text().into(),
        state: if is_up {
            QueueState::Up
        } else {
            QueueState::Down
        },
        reason: if is_up { "" } else { "no slots in service" }.into(),
        node_count: (slots == 0).then_some(0),
        cpus: Some(slots),
        // qstat counts reserved slots as available.
        cpus_free: Some(available.saturating_sub(element.number("resv").unwrap_or(0))),
        ..Queue::default()
    })
}

fn fill(queue: &mut Queue, members: &[(&ExecHost, &Instance)]) {
    let instances = || members.iter().map(|(_, instance)| *instance);
    let sum = |amount: fn(&ExecHost, &Instance) -> Option<u32>| {
        total(members.iter().map(|(host, it)| amount(host, it)))
    };
    queue.node_count = u32::try_from(members.len()).ok();
    queue.cpus_free = Some(slots::total(
        &instances()
            .map(|instance| &instance.free.share)
            .collect::<Vec<_>>(),
    ));
    // Where only some of a host's queues count GPUs, the others have none.
    queue.gpus = sum(|host, instance| {
        host.gpus.map(|gpus| {
            if instance.free.gpus.is_some() {
                gpus
            } else {
                0
            }
        })
    });
    queue.gpus_free = sum(|host, instance| match instance.closed_state() {
        Some(_) => Some(0),
        None => host.gpus_free_in(instance),
    });
    if members.iter().any(|(host, _)| host.gpus.is_none()) {
        queue.gpus = queue.gpus.filter(|gpus| *gpus > 0);
        queue.gpus_free = queue
            .gpus_free
            .filter(|gpus| *gpus > 0 || queue.gpus.is_some());
    }
    // The queue's time limit is the longest of its instances, since a job can go to any of them.
    let longest = instances()
        .map(|instance| instance.time_limit)
        .max_by_key(|limit| match limit {
            TimeLimit::Unknown => 0,
            limit => limit.seconds().unwrap_or(u64::MAX),
        });
    queue.time_limit = longest.unwrap_or_default();
    queue.native_state = instance::letters(instances()).into();
    // A host that is merely overloaded is still in service.
    let closures = instances().map(|instance| {
        instance
            .closed_state()
            .filter(|(state, _)| *state != NodeState::Allocated)
    });
    (queue.state, queue.reason) = match closures
        .collect::<Option<Vec<_>>>()
        .and_then(|all| all.into_iter().min())
    {
        None => (QueueState::Up, "".into()),
        Some((NodeState::Unknown, reason)) => (QueueState::Unknown, reason.into()),
        Some((_, reason)) => (QueueState::Down, reason.into()),
    };
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const VALUE: &str =
        "[0-9]{1,2}|[0-9]{9,11}|-?[0-9.:]{0,12}[GTk]?|[a-zA-Z]{0,3}|inf|NaN|(?s:.{0,5})";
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
                    let node = host.node(&Counting::default());
                    prop_assert!(node.cpus_free.unwrap_or(0) <= node.cpus.unwrap_or(0));
                }
            }
        }
    }
}
