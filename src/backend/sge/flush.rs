//! How long the master waits before it writes accounting records.

use std::time::Duration;

use super::{
    Sge,
    qconf::{parameter, setting},
    values,
};

/// The flush time in seconds that the installer sets.
const USUAL: u64 = 15;

/// The site's flush time, or the usual one if the setting cannot be read.
pub fn record_delay(sge: &Sge) -> Duration {
    let configuration = sge.qconf(&["-sconf"]).unwrap_or_default();
    let reporting = setting(&configuration, "reporting_params").unwrap_or_default();
    Duration::from_secs(seconds(reporting))
}

/// The flush time in the value of `reporting_params`. Zero means that records are written at once.
pub fn seconds(reporting: &str) -> u64 {
    match parameter(reporting, "accounting_flush_time").or(parameter(reporting, "flush_time")) {
        Some(time) => values::time_limit(time).seconds().unwrap_or(0),
        None => USUAL,
    }
}

#[test]
fn the_accounting_flush_time_beats_the_general_one() {
    assert_eq!(
        seconds("accounting=true flush_time=00:01:00 joblog=false"),
        60
    );
    assert_eq!(
        seconds("flush_time=00:01:00,accounting_flush_time=00:00:00"),
        0
    );
    assert_eq!(seconds(""), USUAL);
}
