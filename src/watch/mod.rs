//! The full-screen view. One loop owns the screen and never waits for a scheduler or a file: threads in `work` do
//! that, and send it messages. `App` turns messages into state and orders, and `draw` turns state into a screen.

mod app;
mod cache;
mod dialog;
mod draw;
mod keys;
mod list;
mod log_view;
mod message;
mod snapshot;
mod terminal;
#[cfg(test)]
mod tests;
mod work;

use std::{sync::mpsc, time::Duration};

use self::{
    app::App,
    message::{Message, Order},
    terminal::Terminal,
    work::Workers,
};
use crate::{
    clusters::Clusters,
    error::Result,
    model::{Job, Selection},
    output,
    output::Layout,
    ui,
};

/// How often the screen is drawn when nothing happens, to keep its ages true.
const TICK: Duration = Duration::from_millis(500);

pub fn run(clusters: &'static Clusters, selection: Selection, layout: Layout<Job>, interval: Duration) -> Result<()> {
    clusters.host.hide_spinner();
    let (post, messages) = mpsc::channel();
    let full = output::job::LOOKED_UP.iter().any(|name| layout.asks_for(name));
    let mut app = App::new(layout, clusters.host.viewer(), interval.as_secs());
    app.is_demo = clusters.host.is_demo();
    let mut terminal = Terminal::open(post.clone())?;
    let mut workers = Workers::start(clusters, selection, full, interval, post);
    loop {
        terminal.draw(|frame| draw::screen(frame, &mut app))?;
        let first = messages.recv_timeout(TICK).ok();
        app.viewer.clock.now = clusters.host.now();
        for message in first.into_iter().chain(messages.try_iter()) {
            let is_input = matches!(message, Message::Input(_));
            app.update(message);
            for order in std::mem::take(&mut app.orders) {
                match order {
                    Order::Quit(result) => {
                        drop(terminal);
                        if let Some(doing) = app.doing {
                            ui::warning(&format!("left before the scheduler answered '{doing}'; it may be done"));
                        }
                        return result;
                    }
                    Order::Lend(words) => terminal.lend(&words)?.into_iter().for_each(|problem| app.complain(problem)),
                    Order::Pause => terminal.pause()?,
                    Order::Redraw => terminal.redraw()?,
                    Order::Mouse(is_on) => terminal.catch_mouse(is_on)?,
                    Order::Work(task) => workers.take(task),
                }
            }
            if is_input {
                terminal.read_on();
            }
        }
        clusters.host.take_warnings().into_iter().for_each(|warning| app.warn(warning));
    }
}
