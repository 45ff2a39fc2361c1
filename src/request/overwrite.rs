//! An `-o` after the script's name may be meant for the script, as it would be with sbatch or qsub. The file that it
//! names then holds results, and the job's log must not take their place.

use std::{
    fs::{
        File, {self},
    },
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

/// For a submission whose `--output` follows its script. If that names a file with content, a person at a terminal
/// is refused. Scripts rely on this order of arguments, so elsewhere the file is copied first.
pub fn protect_output(ui: &Ui, submission: &Submission, asked: &EffectiveRequest) -> Result<()> {
    let has_content =
        |path: &&PathBuf| fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0);
    let (Some(output), Some(file)) = (
        &submission.settings.output,
        asked.logs.first().filter(has_content),
    ) else {
        return Ok(());
    };
    let (name, output) = (program::name(), quote(output));
    let script = submission
        .script
        .path()
        .map_or("-".into(), |path| quote(&path.to_string_lossy()));
    let spellings = format!(
        "for the script's own option write '{name} submit {script} -- -o {output}'; for the log, '{name} submit -o {output} {script}'"
    );
    if ui.can_ask() {
        let risk = format!(
            "-o would send the job's log to {}, which has content",
            file.display()
        );
        return Err(Error::usage(risk).hint(spellings));
    }
    let kept = if submission.dry_run {
        "would be copied first".into()
    } else {
        let failed = |error| {
            Error::usage(format!("cannot keep a copy of {}: {error}", file.display()))
                .hint(&spellings)
        };
        format!("is kept in {}", back_up(file).map_err(failed)?.display())
    };
    ui.warning(&format!(
        "the job's log goes to {}; the old content {kept}",
        file.display()
    ));
    ui.note(&spellings);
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
