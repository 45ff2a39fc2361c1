//! Signals, numbered as on Linux compute nodes.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::units::digits;
use crate::error::{Error, Result};

const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG",
    "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signal(pub u8);

impl Signal {
    pub const KILL: Signal = Signal(9);
    pub const CONT: Signal = Signal(18);
    pub const STOP: Signal = Signal(19);
    const HIGHEST: u8 = 64;

    /// Reads `USR1`, `sigusr1` or `10`.
    pub fn parse(text: &str) -> Result<Signal> {
        let word = text.trim().to_ascii_uppercase();
        let name = word.strip_prefix("SIG").unwrap_or(&word);
        NAMES
            .iter()
            .zip(1..)
            .find(|(known, _)| **known == name)
            .map(|(_, number)| number)
            .or(digits(name))
            .and_then(Signal::numbered)
            .ok_or_else(|| Error::unknown("signal", name, NAMES))
    }

    pub fn numbered(number: u32) -> Option<Signal> {
        u8::try_from(number)
            .ok()
            .filter(|number| (1..=Signal::HIGHEST).contains(number))
            .map(Signal)
    }

    /// The signal that a shell reports as this exit code.
    pub fn from_exit_code(code: u32) -> Option<Signal> {
        Signal::numbered(code.checked_sub(128)?).filter(|signal| signal.name().is_some())
    }

    pub fn name(self) -> Option<&'static str> {
        NAMES.get(usize::from(self.0).checked_sub(1)?).copied()
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "SIG{name}"),
            None => write!(f, "signal {}", self.0),
        }
    }
}
