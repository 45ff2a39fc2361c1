//! A machine with no programs and no files, on which time passes only while the program sleeps.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::{
    error::Result,
    machine::{
        Machine, Source,
        process::{Call, Reply},
    },
    model::Time,
    parallel::lock,
};

pub const START: Time = 1_700_000_000;

pub struct TestMachine {
    start: Instant,
    slept: Mutex<Duration>,
}

impl Default for TestMachine {
    fn default() -> TestMachine {
        TestMachine {
            start: Instant::now(),
            slept: Mutex::default(),
        }
    }
}

impl Machine for TestMachine {
    fn now(&self) -> Time {
        START + lock(&self.slept).as_secs() as Time
    }

    fn instant(&self) -> Instant {
        self.start + *lock(&self.slept)
    }

    fn sleep(&self, duration: Duration) {
        *lock(&self.slept) += duration;
        assert!(
            self.now() < START + 86_400,
            "the program has waited for a day"
        );
    }

    fn user(&self) -> Result<&str> {
        Ok("amy")
    }

    fn run(&self, call: &Call, _: Duration, _: &dyn Fn(Duration)) -> Result<Reply> {
        panic!("the test machine cannot run {}", call.line())
    }

    fn find(&self, _: &str) -> Option<PathBuf> {
        None
    }

    fn var(&self, _: &str) -> Option<String> {
        None
    }

    fn name_service(&self, _: &'static str, _: &[&str]) -> Option<String> {
        None
    }

    fn open(&self, _: &Path) -> io::Result<Box<dyn Source>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn entries(&self, _: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    fn current_dir(&self) -> PathBuf {
        "/".into()
    }

    fn is_dir(&self, _: &Path) -> bool {
        false
    }

    fn exists(&self, _: &Path) -> bool {
        false
    }

    fn may_write(&self, _: &Path) -> bool {
        false
    }

    fn modified(&self, _: &Path) -> Option<Time> {
        None
    }

    fn is_demo(&self) -> bool {
        false
    }
}
