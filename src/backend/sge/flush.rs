//! How late the master writes its accounting records.

use std::time::Duration;

use super::{Sge, qconf::setting, values};

/// What the installer sets.
const USUAL: u64 = 15;

/// Where the setting cannot be read, the usual one is taken.
pub fn record_delay(sge: &Sge) -> Duration {
    Duration::from_secs(
        sge.qconf(&["-sconf"])
            .map_or(USUAL, |configuration| flush_seconds(&configuration)),
    )
}

fn flush_seconds(configuration: &str) -> u64 {
    let parameters = setting(configuration, "reporting_params").unwrap_or_default();
    let value = |name| {
        parameters
            .split([' ', ','])
            .find_map(|pair| pair.strip_prefix(name))
    };
    let time = value("accounting_flush_time=").or_else(|| value("flush_time="));
    time.map_or(USUAL, |time| {
        values::time_limit(time).seconds().unwrap_or(0)
    })
}

#[test]
fn the_accounting_flush_time_beats_the_general_one() {
    assert_eq!(
        flush_seconds("reporting_params accounting=true flush_time=00:01:00 joblog=false"),
        60
    );
    assert_eq!(
        flush_seconds("reporting_params flush_time=00:01:00,accounting_flush_time=00:00:00"),
        0
    );
    assert_eq!(flush_seconds("denied"), USUAL);
}
