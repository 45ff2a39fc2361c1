//! The colours.

use owo_colors::Style;

use crate::model::State;

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = Style::new().green();
pub const WAITING: Style = Style::new().yellow();
pub const PAUSED: Style = Style::new().magenta();
pub const BAD: Style = Style::new().red();
pub const QUIET: Style = Style::new().dimmed();
pub const ACCENT: Style = Style::new().cyan();

pub fn of_state(state: State) -> Style {
    match state {
        State::Running | State::Starting => GOOD,
        State::Pending => WAITING,
        State::Held | State::Suspended => PAUSED,
        State::Completed | State::Completing => ACCENT,
        State::Cancelled | State::Unknown => QUIET,
        State::Error
        | State::Failed
        | State::Timeout
        | State::OutOfMemory
        | State::NodeFailure
        | State::Preempted => BAD,
    }
}
