//! Access lists: the projects and queue instances that admit a user.

use crate::{
    backend::sge::{
        Sge,
        qconf::Table,
        quota::{Quotas, Requester},
    },
    error::Result,
};

pub struct Access {
    /// The quota sets, and the members of every access list.
    pub quotas: Quotas,
    pub requester: Requester,
    /// The cluster's configuration.
    pub site: Table,
}

impl Access {
    pub fn read(sge: &Sge, user: &str) -> Result<Access> {
        let mut quotas = Quotas::read(sge)?;
        quotas.read_user_lists(sge, &sge.names("-sul")?)?;
        Ok(Access {
            requester: quotas.requester(sge, user),
            quotas,
            site: Table::parse(&sge.qconf(&["-sconf"])?),
        })
    }

    /// Whether an object's lists admit the user. One whose members are unknown keeps nobody out.
    fn passes(&self, table: &Table, allowed: &str, denied: &str) -> bool {
        let has_user = |list| self.quotas.lists_user(&format!("@{list}"), &self.requester);
        let mut allowed = table.list(allowed).peekable();
        table.list(denied).all(|list| has_user(list) != Some(true))
            && (allowed.peek().is_none() || allowed.any(|list| has_user(list) != Some(false)))
    }

    /// Whether the cluster, a host or a queue instance admits the user.
    pub fn admits_user(&self, table: &Table) -> bool {
        self.passes(table, "user_lists", "xuser_lists")
    }

    /// The projects that the user may name.
    pub fn projects(&self, sge: &Sge) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for table in sge.tables("projects", "-sprj", &sge.names("-sprjl")?, "name")? {
            if let Some(name) = table.get("name")
                && self.passes(&table, "acl", "xacl")
                && admits_project(&self.site, Some(name))
            {
                names.push(name.into());
            }
        }
        Ok(names)
    }
}

/// Whether the cluster, a host or a queue instance admits a job of this project, or of none.
pub fn admits_project(table: &Table, project: Option<&str>) -> bool {
    let is_in = |list| table.list(list).any(|name| Some(name) == project);
    !is_in("xprojects") && (table.list("projects").next().is_none() || is_in("projects"))
}
