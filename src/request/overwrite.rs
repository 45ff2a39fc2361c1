//! Protects a file of results from being overwritten by the job's log.
//!
//! In `jobs submit run.sh -o results.txt`, the user may mean `-o` as an option of the script, as it
//! would be with sbatch or qsub. `jobs` reads it as `--output`.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use crate::{
    error::{Error, Result},
    model::{EffectiveRequest, Submission},
    program,
    program::quote,
    ui::Ui,
};

#[derive(Clone, Copy)]
pub enum LogFlag {
    Output,
    Error,
}

/// Checks a submission whose flag for a log comes after the script, if that file has content.
///
/// At a terminal, the submission is refused. Other programs rely on this order of arguments, so
/// without a terminal the file is backed up and the submission continues.
pub fn protect_output(
    ui: &Ui,
    flag: LogFlag,
    submission: &Submission,
    request: &EffectiveRequest,
) -> Result<()> {
    let has_content =
        |path: &&PathBuf| fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0);
    let (flag, output, file) = match flag {
        LogFlag::Output => ("-o", &submission.settings.output, request.logs.first()),
        LogFlag::Error => ("-e", &submission.options.error, request.logs.last()),
    };
    let (Some(output), Some(file)) = (output, file.filter(has_content)) else {
        return Ok(());
    };
    let name = program::name();
    let output = quote(output);
    let script = submission
        .script
        .path()
        .map_or("-".into(), |path| quote(&path.to_string_lossy()));
    let hint = format!(
        "for the script's own option write '{name} submit {script} -- {flag} {output}'; \
         for the log, '{name} submit {flag} {output} {script}'"
    );
    if ui.can_ask() {
        let risk = format!(
            "{flag} would send the job's log to {}, which has content",
            file.display()
        );
        return Err(Error::usage(risk).hint(hint));
    }
    let kept = if submission.dry_run {
        "would be copied first".into()
    } else {
        let failed = |error| {
            Error::usage(format!("cannot keep a copy of {}: {error}", file.display())).hint(&hint)
        };
        format!("is kept in {}", back_up(file).map_err(failed)?.display())
    };
    ui.warning(&format!(
        "the job's log goes to {}; the old content {kept}",
        file.display()
    ));
    ui.note(&hint);
    Ok(())
}

/// Copies a file to `NAME.bak`, or to `NAME.bak2` and so on. No file is replaced.
fn back_up(path: &Path) -> io::Result<PathBuf> {
    let mut original = File::open(path)?;
    let mode = original.metadata()?.permissions().mode();
    let mut number = 1;
    loop {
        let mut name = path.as_os_str().to_owned();
        name.push(if number == 1 {
            ".bak".into()
        } else {
            format!(".bak{number}")
        });
        match File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(&name)
        {
            Ok(mut copy) => return io::copy(&mut original, &mut copy).map(|_| name.into()),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(error),
        }
    }
}
