//! One queue instance, and the values that its resources have there.

use crate::backend::sge::{complex::Complex, instance::Instance, qconf::Table, qhost::ExecHost};

/// Values that a host reports and that do not change.
pub const CONSTANT: [&str; 8] = [
    "arch",
    "num_proc",
    "m_core",
    "m_socket",
    "m_thread",
    "mem_total",
    "swap_total",
    "virtual_total",
];
/// Load values, each with the total that it cannot exceed.
pub(super) const BOUNDED: [(&str, &str); 3] = [
    ("mem_free", "mem_total"),
    ("virtual_free", "virtual_total"),
    ("swap_free", "swap_total"),
];

/// A queue instance where a job could run, with its settings if they could be read.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub host: &'a ExecHost,
    pub instance: &'a Instance,
    pub(super) of_cluster: Option<&'a Table>,
    pub(super) of_host: Option<&'a Table>,
    pub(super) of_instance: Option<&'a Table>,
}

impl<'a> Place<'a> {
    /// The `complex_values` of a resource in the queue instance, the host and the cluster, in that
    /// order. Each comes with the name of its owner.
    pub(super) fn values(&self, name: &str) -> Vec<(String, &'a str)> {
        let layers = [
            (
                self.of_instance,
                format!("{}@{}", self.instance.queue, self.host.name),
            ),
            (self.of_host, self.host.name.clone()),
            (self.of_cluster, String::new()),
        ];
        layers
            .into_iter()
            .filter_map(|(table, owner)| Some((owner, table?.value("complex_values", name)?)))
            .collect()
    }

    pub(super) fn load_value(&self, name: &str) -> Option<&'a str> {
        [self.of_host, self.of_cluster]
            .into_iter()
            .flatten()
            .find_map(|table| table.value("load_values", name))
    }

    /// A setting of the queue that is a resource too, such as `h_rt`.
    pub(super) fn own_limit(&self, name: &str) -> Option<&'a str> {
        let listed = || {
            self.instance
                .offers
                .iter()
                .find(|it| it.name == name && (it.layer, it.source) == ('q', 'f'))
        };
        self.of_instance
            .and_then(|table| table.get(name))
            .or_else(|| Some(listed()?.value.as_str()))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        !self.values(name).is_empty()
            || self.load_value(name).is_some()
            || self.own_limit(name).is_some()
    }

    /// The highest load value that the host could report for this resource.
    pub(super) fn highest_load(&self, resource: &Complex) -> Option<f64> {
        let bound = BOUNDED
            .iter()
            .find(|(name, _)| *name == resource.name)
            .map(|(_, total)| *total);
        let name = bound.or(CONSTANT.iter().copied().find(|name| *name == resource.name))?;
        let listed = self
            .host
            .memory
            .filter(|_| name == "mem_total")
            .map(|bytes| bytes as f64);
        self.load_value(name)
            .and_then(|value| resource.amount(value))
            .or(listed)
    }
}
