//! sacctmgr: the settings of each QOS that the controller does not show.

use std::collections::HashMap;

use crate::{
    backend::slurm::{Slurm, associations::sacctmgr, config},
    error::Result,
};

/// sacctmgr's fields, in the order of its output. The limits have the same names in scontrol.
const FIELDS: [&str; 11] = [
    "Name",
    "Flags",
    "MaxJobsPU",
    "MaxSubmitJobsPU",
    "MaxTRESPU",
    "MaxJobsPA",
    "MaxSubmitJobsPA",
    "MaxTRESPA",
    "LimitFactor",
    "MaxTRESRunMinsPU",
    "MaxTRESRunMinsPA",
];

pub struct Qos {
    flags: String,
    /// The limits for each user and each account, as `Key=value` words.
    pub limits: String,
    /// With the flag `Relative`, the limits on resources are percentages, and are here instead.
    pub percentages: String,
    /// What the resource limits of an association are multiplied by.
    pub limit_factor: Option<f64>,
}

impl Qos {
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags
            .split(',')
            .any(|own| own.eq_ignore_ascii_case(flag))
    }
}

/// Every QOS, by name.
pub fn all(slurm: &Slurm) -> Result<HashMap<String, Qos>> {
    // sacctmgr refuses a field that it does not know.
    let known = match config::release(slurm).unwrap_or_default() {
        release if release >= (24, 11) => 11,
        release if release >= (21, 8) => 9,
        _ => 8,
    };
    let format = format!("format={}", FIELDS[..known].join(","));
    let output = sacctmgr(slurm, "qos", &["qos", &format])?;
    let mut all = HashMap::new();
    for line in output.lines().filter(|line| line.contains('|')) {
        let fields: Vec<&str> = line.split('|').collect();
        let factor = fields.get(8).and_then(|field| field.parse().ok());
        let mut qos = Qos {
            flags: fields[1].into(),
            limits: String::new(),
            percentages: String::new(),
            limit_factor: factor.filter(|factor| *factor > 0.0),
        };
        for (key, field) in FIELDS.iter().zip(&fields) {
            if key.starts_with("MaxTRES") && qos.has_flag("Relative") {
                qos.percentages += &format!("{key}={field} ");
            } else if key.starts_with("Max") {
                qos.limits += &format!("{key}={field} ");
            }
        }
        all.insert(fields[0].to_lowercase(), qos);
    }
    Ok(all)
}
