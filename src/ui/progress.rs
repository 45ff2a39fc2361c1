//! A progress bar, for work whose size is known.

use std::{sync::atomic::Ordering::Relaxed, time::Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::{SPINNER_AFTER, Ui};

/// The bar appears only if the work takes long and stderr is a terminal. Dropping it clears it.
pub struct Progress<'a> {
    ui: &'a Ui,
    message: &'static str,
    total: u64,
    start: Instant,
    bar: Option<ProgressBar>,
}

impl Ui {
    pub fn progress(&self, message: &'static str, total: u64) -> Progress<'_> {
        Progress {
            ui: self,
            message,
            total,
            start: Instant::now(),
            bar: None,
        }
    }
}

impl Progress<'_> {
    pub fn set(&mut self, done: u64) {
        let ui = self.ui;
        // The bar takes the spinner's line, so only one of them is shown at a time.
        if self.bar.is_none()
            && self.start.elapsed() > SPINNER_AFTER
            && !ui.is_verbose
            && !ui.is_spinner_hidden.load(Relaxed)
            && !ui.is_spinning.swap(true, Relaxed)
        {
            let style = ProgressStyle::with_template("{msg} {bar:30} {percent}%")
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            self.bar = Some(
                ProgressBar::new(self.total)
                    .with_style(style)
                    .with_message(self.message),
            );
        }
        if let Some(bar) = &self.bar {
            bar.set_position(done);
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
            self.ui.is_spinning.store(false, Relaxed);
        }
    }
}
