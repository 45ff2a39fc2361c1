//! Jobs that a node could not start. They are in the error state, or they failed at once.

use std::path::Path;

use super::{
    Case, Folder, brief,
    waiting::{ASK_SUPPORT, blocked},
};
use crate::{
    model::{Job, Reason, details::Diagnosis},
    program::quote,
};

/// The directory that the job could not enter or write to.
pub fn unusable_folder(job: &Job) -> Option<String> {
    match job.reason.without_inference() {
        Reason::BadWorkDir(path) => path.clone(),
        Reason::BadOutputPath(Some(path)) if path.ends_with('/') => Some(path.clone()),
        Reason::BadOutputPath(Some(path)) => Some(
            Path::new(&job.work_dir)
                .join(path)
                .parent()?
                .to_string_lossy()
                .into(),
        ),
        _ => None,
    }
}

impl Case<'_> {
    pub(super) fn folder(&self) -> Option<(String, Folder)> {
        let folder = unusable_folder(self.job)?;
        self.surroundings
            .folders
            .get(&folder)
            .map(|found| (folder, *found))
    }

    /// Why it could not start, as a clause.
    pub(super) fn launch_failure(&self) -> String {
        let because = match self.folder() {
            Some((folder, Folder::Missing | Folder::Creatable)) => {
                format!(", since {folder} does not exist")
            }
            Some((folder, Folder::Forbidden)) => format!(", since {folder} is not writable by you"),
            Some((folder, Folder::Usable)) => {
                format!(", though {folder} can be used from here now")
            }
            Some((_, Folder::NotAFile)) => ", since that is a directory".into(),
            None => String::new(),
        };
        match self.job.reason.without_inference() {
            Reason::BadWorkDir(Some(path)) if because.is_empty() => {
                format!("it could not enter its directory {path}")
            }
            Reason::BadWorkDir(_) => format!("it could not enter its directory{because}"),
            Reason::BadOutputPath(Some(path)) => {
                format!("it could not open its output file {path}{because}")
            }
            Reason::BadOutputPath(None) => {
                "it could not open its output file, most likely for a missing directory".into()
            }
            Reason::PrologFailed(Some(status)) => {
                format!("the site's start-up script failed with exit status {status}")
            }
            Reason::ExitCode(code) => {
                format!("its script exited with {code}, which puts a job into the error state")
            }
            Reason::NotLookedUp => "it could not start, and the scheduler gave no reason".into(),
            _ => brief::words(self.job, self.viewer),
        }
    }

    pub(super) fn in_error(&self) -> Diagnosis {
        let job = self.job;
        if job.details().is_error_final {
            let make = match self.folder() {
                Some((folder, Folder::Creatable)) => format!("run mkdir -p {}, ", quote(&folder)),
                _ => String::new(),
            };
            let kill = self.command("kill");
            return blocked(self.launch_failure())
                .notes(["only an admin can let it try again".into()])
                .fix(format!("{make}end it with '{kill}' and submit it again"));
        }
        let again = self.command("requeue");
        let moved = |flag: &str, place: &str| {
            format!(
                "{} && {again}",
                self.update(&format!("{flag} {}", quote(place)))
            )
        };
        let fix = match (job.reason.without_inference(), self.folder()) {
            (_, Some((folder, Folder::Creatable))) => {
                format!("mkdir -p {} && {again}", quote(&folder))
            }
            (_, Some((_, Folder::Usable))) => again,
            (Reason::BadWorkDir(_), _) => moved("--work-dir", &self.surroundings.here),
            (Reason::BadOutputPath(_), _) => moved(
                "--output",
                &Path::new(&self.surroundings.here)
                    .join(format!("job-{}.out", job.id.number))
                    .to_string_lossy(),
            ),
            (Reason::ExitCode(_), _) => {
                let note = format!(
                    "after you fix the error that it reports, '{again}' runs the same script again"
                );
                return blocked(self.launch_failure())
                    .notes([note])
                    .fix(self.command("kill"));
            }
            (Reason::UnknownUser | Reason::PrologFailed(_), _) => {
                return blocked(self.launch_failure())
                    .notes([format!("if it happens again, {ASK_SUPPORT}")])
                    .fix(again);
            }
            _ => again,
        };
        blocked(self.launch_failure()).fix(fix)
    }
}
