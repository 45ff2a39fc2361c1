//! `hpc-jobs`, the second name of `jobs`. It exists because `cargo install` cannot make a link.

use std::{
    env, io,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    let error = match env::current_exe() {
        Ok(own) => {
            let mut words = env::args_os();
            Command::new(own.with_file_name("jobs"))
                .arg0(words.next().unwrap_or_else(|| "hpc-jobs".into()))
                .args(words)
                .exec()
        }
        Err(error) => error,
    };
    eprintln!("error: cannot run the program 'jobs' in the directory of hpc-jobs: {error}");
    eprintln!("  hint: install both files in one directory");
    // These are the codes that a shell uses.
    if error.kind() == io::ErrorKind::NotFound {
        ExitCode::from(127)
    } else {
        ExitCode::from(126)
    }
}
