//! qrstat: advance reservations.

use std::borrow::Cow;

use itertools::Itertools;
use quick_xml::escape::escape;

use super::{Sge, values, values::Requests, xml::Element};
use crate::{
    backend::common::{comma_list, truncated_output, warn_unreadable},
    error::Result,
    machine::process::{Call, Reply},
    model::{Text, cluster::Reservation, hostlist},
};

/// Grid Engine has no flag for maintenance, so these words in a reservation's name identify it.
const MAINTENANCE_WORDS: [&str; 4] = ["maint", "downtime", "outage", "shutdown"];
/// The ids that fit in one argument.
const MAX_IDS: usize = 10_000;

/// The resources that an active reservation holds.
pub struct Booking {
    pub requests: Requests,
    pub grants: Vec<Grant>,
}

pub struct Grant {
    pub queue: String,
    pub host: String,
    pub slots: u32,
}

/// The reservations of all users. This short listing has no hosts and no access lists.
pub fn listed(sge: &Sge) -> Result<Vec<Reservation>> {
    fetch(
        sge,
        &sge.call("qrstat").topic("list").args(["-xml", "-u", "*"]),
        reservation,
    )
}

fn details_of(sge: &Sge, reservations: &[Reservation]) -> Call {
    sge.call("qrstat").topic("details").args([
        "-xml",
        "-ar",
        &comma_list(reservations.iter().map(|it| &it.id)),
    ])
}

pub fn reservations(sge: &Sge) -> Result<Vec<Reservation>> {
    let mut all = listed(sge)?;
    for batch in all.chunks_mut(MAX_IDS) {
        for detailed in fetch(sge, &details_of(sge, batch), reservation)? {
            if let Some(listed) = batch.iter_mut().find(|listed| listed.id == detailed.id) {
                *listed = detailed;
            }
        }
    }
    Ok(all)
}

pub fn bookings(sge: &Sge) -> Result<Vec<Booking>> {
    let mut begun = listed(sge)?;
    begun.retain(|reservation| reservation.starts_at <= sge.machine.now());
    let mut all = Vec::new();
    for batch in begun.chunks(MAX_IDS) {
        all.extend(fetch(sge, &details_of(sge, batch), |element| {
            Some(booking(element))
        })?);
    }
    Ok(all)
}

fn booking(element: &Element) -> Booking {
    // qrstat prints a request's value in the attribute `type`.
    let request = |item: &Element| {
        (
            item.attribute("name").to_string(),
            item.attribute("type").to_string(),
        )
    };
    let grant = |item: &Element| {
        let (queue, host) = item.attribute("queue_instance").split_once('@')?;
        Some(Grant {
            queue: queue.into(),
            host: host.into(),
            slots: item.attribute("slots").parse().ok()?,
        })
    };
    Booking {
        requests: Requests(element.items("resource_list").iter().map(request).collect()),
        grants: element
            .items("granted_slots_list")
            .iter()
            .filter_map(grant)
            .collect(),
    }
}

fn fetch<T>(sge: &Sge, call: &Call, read: fn(&Element) -> Option<T>) -> Result<Vec<T>> {
    let reply = sge.run_unchecked(call)?;
    // All of these reservations have ended since they were listed.
    if reply.stdout.contains("<ar_unknown") && !reply.stdout.contains("<ar_summary") {
        return Ok(Vec::new());
    }
    let reply = sge.query(call)?;
    let reply = Reply {
        stdout: escaped(&reply.stdout),
        ..Reply::clone(&reply)
    };
    let root = sge.document(call, &reply, &["qrstat"])?;
    let records: Vec<_> = root.all("ar_summary").map(read).collect();
    warn_unreadable(
        &sge.runner,
        "qrstat",
        records.iter().filter(|record| record.is_none()).count(),
    );
    if !root.closed {
        return Err(truncated_output("qrstat"));
    }
    Ok(records.into_iter().flatten().collect())
}

/// Escapes the free text in qrstat's XML, which qrstat does not do. Each value is on its own line.
fn escaped(output: &str) -> String {
    let escape_line = |line| {
        let free_text = ["name", "account", "message"].iter().find_map(|tag| {
            let text = str::trim(line)
                .strip_prefix(&format!("<{tag}>"))?
                .strip_suffix(&format!("</{tag}>"))?;
            Some(format!("<{tag}>{}</{tag}>", escape(text)))
        });
        free_text.map_or(Cow::Borrowed(line), Cow::Owned)
    };
    output.lines().map(escape_line).join("\n")
}

fn reservation(element: &Element) -> Option<Reservation> {
    let id = element.number::<u64>("id")?.to_string();
    let name = element.get("name");
    let instances = element
        .items("granted_slots_list")
        .iter()
        .map(|grant| grant.attribute("queue_instance"));
    let users = |list| {
        element
            .items(list)
            .iter()
            .map(|entry| Text::from(entry.attribute("user")))
    };
    let mut allowed: Vec<Text> = users("acl_list").collect();
    if allowed.is_empty() {
        allowed.push(element.get("owner").into());
    }
    Some(Reservation {
        cluster: Default::default(),
        name: if name.is_empty() {
            id.as_str().into()
        } else {
            name.as_ref().into()
        },
        id: id.into(),
        starts_at: values::time(&element.get("start_time"))?,
        ends_at: values::time(&element.get("end_time")),
        nodes: hostlist::fold(instances.filter_map(|instance| Some(instance.split_once('@')?.1)))
            .into(),
        users: allowed
            .into_iter()
            .chain(users("xacl_list").map(|user| Text::from("-") + &user))
            .collect(),
        accounts: Vec::new(),
        maintenance: MAINTENANCE_WORDS
            .iter()
            .any(|word| name.to_lowercase().contains(word)),
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn read(name: &str, end: &str) -> Option<Reservation> {
        let fields = format!(
            "<id>4</id>\n<name>{name}</name>\n<start_time>9</start_time>\n<end_time>{end}</end_time>"
        );
        let text = escaped(&format!(
            "<qrstat>\n<ar_summary>\n{fields}\n</ar_summary>\n</qrstat>\n"
        ));
        reservation(Element::parse(&text, &["qrstat"])?.child("ar_summary")?)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_name_reads_back_and_no_bytes_panic(name in "[a-z<>&;!'\"é -]{1,12}", bytes: Vec<u8>) {
            prop_assert_eq!(read(&name, "10").map(|reservation| reservation.name.to_string()), Some(name));
            let text = String::from_utf8_lossy(&bytes);
            read(&text, &text);
        }
    }
}
