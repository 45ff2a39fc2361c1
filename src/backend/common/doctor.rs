//! The check that every scheduler starts with: where its commands are, and which are missing.

use itertools::Itertools;

use crate::{machine::Machine, model::doctor::Check};

/// `needed` pairs each command with what depends on it; the first is the one that the scheduler was
/// detected by.
pub fn commands(machine: &dyn Machine, version: Option<&str>, needed: &[(&str, &str)]) -> Check {
    let place = needed.first().and_then(|(program, _)| {
        machine
            .find(program)?
            .parent()
            .map(|dir| dir.display().to_string())
    });
    let found = format!(
        "{:.80} in {}",
        version.unwrap_or("an unknown version"),
        place.unwrap_or_default()
    );
    let missing = needed
        .iter()
        .filter(|(program, _)| machine.find(program).is_none())
        .map(|(program, purpose)| format!("{program} (for {purpose})"))
        .join(", ");
    if missing.is_empty() {
        return Check::fine("commands", found);
    }
    Check::limited(
        "commands",
        format!("{found}, without {missing}"),
        "load the site's module, or use a login node that has them",
    )
}
