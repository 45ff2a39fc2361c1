//! The script that qsub gets: a few lines of `sh` that start the user's script, and then that script.
//!
//! PBS starts a job in the home directory and passes no arguments. And it shows the variables of
//! `qsub -V` to every user, while a script is private. So the launcher carries the environment too.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::Path,
};

use super::{Pbs, options::QsubOption};
use crate::{machine::login_shell::sh_words, model::Submission};

/// The starts of the variables that PBS sets for each job.
const JOB_PREFIXES: [&str; 4] = ["PBS_O_", "PBS_JOB", "PBS_ARRAY_", "PBS_NODE"];

/// The variables that PBS, the node or the shell must set, and one of our own.
const NOT_PASSED: [&str; 22] = [
    "PBS_QUEUE",
    "PBS_ENVIRONMENT",
    "PBS_TASKNUM",
    "PBS_MOMPORT",
    "PBS_ACCOUNT",
    "ENVIRONMENT",
    "NCPUS",
    "TMPDIR",
    "CUDA_VISIBLE_DEVICES",
    "HOSTNAME",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "_",
    "SHELLOPTS",
    "BASHOPTS",
    "UID",
    "EUID",
    "PPID",
    "OPTIND",
    "JOBS_COMMAND",
    super::conditions::VARIABLE,
];

pub struct Launcher<'a> {
    pub submission: &'a Submission,
    pub directives: Vec<QsubOption>,
    /// `None` stays in the directory in which PBS starts the job.
    pub work_dir: Option<&'a Path>,
    /// The shell that `-S` names.
    pub shell: Option<&'a str>,
    /// The variables to which the request itself gives a value.
    pub assigned: Vec<&'a str>,
    /// A line that ends the job unless its conditions hold.
    pub check: String,
}

impl Launcher<'_> {
    pub fn text(&self, pbs: &Pbs) -> Vec<u8> {
        let script = &self.submission.script;
        // PBS runs a script without `#!` in the login shell.
        let shell = self
            .shell
            .map(String::from)
            .or_else(|| pbs.machine.var("SHELL"));
        let interpreter = script
            .interpreter()
            .unwrap_or_else(|_| vec![shell.unwrap_or("/bin/sh".into())]);
        // Other shells drop exported functions, such as `module`.
        let runner = if interpreter[0].ends_with("/bash") {
            &interpreter[0]
        } else {
            "/bin/sh"
        };
        let directives: String = self.directives.iter().map(QsubOption::directive).collect();
        let (exports, functions) = self.environment();
        let mut start = OsString::new();
        if let Some(directory) = self.work_dir {
            start.push("cd ");
            start.push(sh_words(&[directory]));
            start.push(" || exit\n");
        }
        start.push(exports);
        start.push(&self.check);
        start.push("exec /usr/bin/env ");
        start.push(sh_words(
            &[functions, interpreter.iter().map(OsString::from).collect()].concat(),
        ));
        start.push(" \"$1\" ");
        start.push(sh_words(&self.submission.arguments));
        start.push("\n");
        let start = start.into_encoded_bytes();
        // A value or an argument may have any line in it, so the script is found by its length.
        let head = format!(
            "#!{runner}\n{directives}set -- \"${{TMPDIR:-/tmp}}/script.$PBS_JOBID\"\n\
             (umask 077; tail -c {} \"$0\" >\"$1\") || exit\n",
            script.bytes.len()
        );
        [head.as_bytes(), &start, &script.bytes].concat()
    }

    /// The commands that set the variables, and the assignments whose names `sh` does not take.
    fn environment(&self) -> (OsString, Vec<OsString>) {
        let (mut exports, mut others) = (OsString::new(), Vec::new());
        for (name, value) in env::vars_os() {
            let text = name.to_string_lossy();
            let is_wanted = !self.submission.options.fresh_environment || text == "PBS_CONF_FILE";
            if !is_wanted || is_set_for_job(&text) || self.assigned.contains(&&*text) {
                continue;
            }
            let assignment = [&*name, &value].join(OsStr::new("="));
            let is_plain = !text.starts_with(|c: char| c.is_ascii_digit())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if is_plain {
                exports.push("export ");
                exports.push(sh_words(&[assignment]));
                exports.push("\n");
            } else if text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
                others.push(assignment);
            }
        }
        (exports, others)
    }
}

fn is_set_for_job(name: &str) -> bool {
    NOT_PASSED.contains(&name) || JOB_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
