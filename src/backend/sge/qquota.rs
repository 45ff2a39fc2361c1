//! qquota: how much of each resource quota is in use.

use std::collections::HashMap;

use super::{Sge, complex::Complex, quota::Quota, xml::Element};
use crate::{error::Result, model::hostlist};

/// One line of qquota: a counter that is in use.
struct Row {
    filters: Vec<(String, String)>,
    resource: String,
    used: String,
}

/// One user's usage of each quota, by rule name.
#[derive(Default)]
pub struct QuotaUsage(HashMap<String, Vec<Row>>);

impl QuotaUsage {
    pub fn read(sge: &Sge, user: &str) -> Result<QuotaUsage> {
        let call = sge.call("qquota").args(["-xml", "-u", user]);
        let reply = sge.query(&call)?;
        let mut all = QuotaUsage::default();
        // With nothing in use, some families print no document.
        let Some(root) = Element::parse(&reply.stdout, &["qquota_result"]) else {
            return Ok(all);
        };
        for rule in root.all("qquota_rule") {
            for limit in rule.all("limit") {
                all.0
                    .entry(rule.attribute("name").into())
                    .or_default()
                    .push(Row {
                        filters: rule
                            .children
                            .iter()
                            .map(|it| (it.name.to_string(), it.text().into()))
                            .collect(),
                        resource: limit.attribute("resource").into(),
                        used: limit.attribute("value").into(),
                    });
            }
        }
        Ok(all)
    }

    /// Whether any counter of this rule is in use.
    pub fn has(&self, quota: &Quota) -> bool {
        self.0.contains_key(&quota.rule.name)
    }

    pub fn of(&self, quota: &Quota, resource: &Complex) -> f64 {
        let is_its_own = |row: &&Row| {
            let has = |(kind, value): &(&str, &str)| {
                row.filters.iter().any(|(own, it)| {
                    own == kind && (it == value || own == "hosts" && hostlist::same(it, value))
                })
            };
            resource.is_called(&row.resource) && quota.scope.iter().all(has)
        };
        self.0
            .get(&quota.rule.name)
            .into_iter()
            .flatten()
            .find(is_its_own)
            .and_then(|row| resource.amount(&row.used))
            .unwrap_or(0.0)
    }
}
