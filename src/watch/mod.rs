//! The full-screen view of `jobs watch`.
//!
//! The main loop owns the screen, and never waits for a scheduler or a file. The threads in `work`
//! do the waiting and send it messages. `App` turns messages into state and orders, and `draw`
//! turns the state into a screen.

mod app;
mod cache;
mod dialog;
mod draw;
mod keys;
mod list;
mod log_view;
mod message;
mod pace;
mod snapshot;
mod terminal;
#[cfg(test)]
mod tests;
mod work;

use std::{sync::mpsc, time::Duration};

pub use self::work::{has_error_log, tail_for_client};
use self::{
    app::App,
    message::{Message, Order},
    terminal::Terminal,
    work::Workers,
};
use crate::{
    clusters::Clusters,
    error::Result,
    model::{Fields, Job, Selection},
    output::Layout,
};

/// How often the screen is redrawn when nothing happens, so that "5s ago" stays correct.
const TICK: Duration = Duration::from_millis(500);

pub fn run(
    clusters: &'static Clusters,
    selection: Selection,
    layout: Layout<Job>,
    interval: Duration,
    has_bell: bool,
) -> Result<()> {
    clusters.ui.leave_terminal_alone();
    let (sender, messages) = mpsc::channel();
    // The user can release jobs from here, so a listing with full records also loads who holds a job.
    let mut fields = layout.fields() | Fields::PLAIN | Fields::MINIMUM_TIME;
    fields.set(Fields::HOLDER, fields.contains(Fields::RECORD));
    let mut app = App::new(layout, clusters.machine.viewer(), interval.as_secs());
    app.is_demo = clusters.machine.is_demo();
    let mut terminal = Terminal::open(sender.clone())?;
    let mut workers = Workers::start(clusters, selection, fields, interval, sender);
    loop {
        terminal.draw(|frame| draw::screen(frame, &mut app))?;
        let first = messages.recv_timeout(TICK).ok();
        app.viewer.clock.now = clusters.machine.now();
        for message in first.into_iter().chain(messages.try_iter()) {
            let is_input = matches!(message, Message::Input(_));
            if has_bell
                && let Message::Snapshot(snapshot) = &message
                && !snapshot.just_ended.is_empty()
            {
                clusters.ui.ring_bell();
            }
            app.update(message);
            for order in std::mem::take(&mut app.orders) {
                match order {
                    Order::Quit(result) => {
                        drop(terminal);
                        if let Some(running_action) = app.running_action {
                            clusters.ui.warning(&format!(
                                "left before the scheduler answered '{running_action}'; \
                                 it may be done"
                            ));
                        }
                        return result;
                    }
                    Order::RunProgram(words) => {
                        if let Some(problem) = terminal.run_program(&words)? {
                            app.show_error(problem);
                        }
                    }
                    Order::Pause => terminal.pause()?,
                    Order::Redraw => terminal.redraw()?,
                    Order::Mouse(is_on) => terminal.capture_mouse(is_on)?,
                    Order::Work(task) => workers.take(task),
                }
            }
            if is_input {
                terminal.resume_input();
            }
        }
        for warning in clusters.ui.take_warnings() {
            app.warn(warning);
        }
    }
}
