//! The flags that only a new job takes.

use clap::ValueHint;

use super::{
    filled,
    settings::{SettingFlags, count, gpus, line},
    word,
};
use crate::{
    commands::Context,
    error::{Error, Result},
    model::{Options, Settings, request::MailEvent},
    shell::Complete,
};

#[derive(clap::Args)]
pub struct JobFlags {
    #[command(flatten)]
    pub settings: SettingFlags,
    /// The number of nodes
    #[arg(short = 'N', long, value_name = "N", value_parser = count)]
    nodes: Option<u32>,
    /// The number of processes, such as MPI ranks, on all nodes together
    #[arg(long, value_name = "N", value_parser = count)]
    ntasks: Option<u32>,
    /// Slurm's generic resources; gpu:2 and gpu:a100:2 work on every scheduler
    #[arg(long, value_name = "LIST", value_parser = word, conflicts_with = "gpus")]
    gres: Option<String>,
    /// Run on this node
    #[arg(short = 'w', long, value_parser = word, add = Complete::Nodes)]
    node: Option<String>,
    /// Share the nodes with no other job
    #[arg(long)]
    exclusive: bool,
    /// The file or directory for errors, written like --output
    #[arg(short, long, value_name = "PATH", value_hint = ValueHint::AnyPath, value_parser = line)]
    error: Option<String>,
    /// The project; on Slurm this is the account, unless the site tracks workload keys
    #[arg(long, value_parser = word)]
    project: Option<String>,
    /// Send mail at these events: begin, end, fail, all or none
    #[arg(long, alias = "mail-type", value_name = "WHEN", value_delimiter = ',', value_parser = mail)]
    mail: Vec<&'static [MailEvent]>,
    /// The address for --mail
    #[arg(long, alias = "mail-user", value_name = "ADDRESS", value_parser = line)]
    mail_to: Option<String>,
    /// Give the job a new login environment instead of your current one
    #[arg(long)]
    no_env: bool,
    /// Pass one argument to the scheduler's own command; repeat it for each word
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, value_parser = filled)]
    native: Vec<String>,
}

fn mail(text: &str) -> Result<&'static [MailEvent]> {
    MailEvent::named(text)
        .ok_or_else(|| Error::unknown("mail event", text, ["begin", "end", "fail", "all", "none"]))
}

impl JobFlags {
    pub fn read(&self, cx: &Context) -> Result<(Settings, Options)> {
        if let Some((nodes, processes)) = self
            .nodes
            .zip(self.ntasks)
            .filter(|(nodes, processes)| nodes > processes)
        {
            return Err(Error::usage(format!(
                "{nodes} nodes need at least {nodes} processes, not {processes}"
            ))
            .hint("raise --ntasks, or lower --nodes"));
        }
        let mut settings = self.settings.settings(cx)?;
        let only_gpus = self
            .gres
            .as_deref()
            .and_then(|list| gpus(list.strip_prefix("gpu:")?).ok());
        let options = Options {
            nodes: self.nodes,
            processes: self.ntasks,
            generic_resources: self.gres.clone().filter(|_| only_gpus.is_none()),
            node: self.node.clone(),
            exclusive: self.exclusive,
            error: self.error.clone(),
            project: self.project.clone(),
            mail: (!self.mail.is_empty()).then(|| self.mail.concat()),
            mail_to: self.mail_to.clone(),
            fresh_environment: self.no_env,
            native: self.native.clone(),
            ..Options::default()
        };
        settings.gpus = settings.gpus.or(only_gpus);
        Ok((settings, options))
    }
}
