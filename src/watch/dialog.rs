//! Dialogs: questions, a line of input, and pages over the list. An open dialog gets all keys.

use std::sync::mpsc::Sender;

use ratatui::crossterm::event::KeyCode;

use super::{
    app::{App, Pane},
    keys::movement,
    message::Task,
    snapshot,
};
use crate::{
    error::{Error, Result},
    model::{Action, Job, Outcome, Settings, signal::Signal, units},
    output::style,
};

pub enum Dialog {
    Help,
    /// Queues and nodes.
    Inventory,
    /// The filter of the list or of the log is being typed.
    Filter,
    /// The user types a value for an action on `rows`. `problem` says why the last try was invalid.
    Value {
        wanted: ValueKind,
        text: String,
        problem: Option<String>,
        rows: Vec<Job>,
    },
    /// The rows are copied when the key is pressed, so a later poll cannot change the targets.
    Confirm(Action, Vec<Job>),
    Warnings(Vec<String>, Sender<bool>),
    Outcomes(Vec<Outcome>),
}

#[derive(Clone, Copy)]
pub enum ValueKind {
    Signal,
    TimeLimit,
}

impl ValueKind {
    pub fn label(self) -> &'static str {
        match self {
            ValueKind::Signal => "signal, such as USR1, or USR1 batch for the script",
            ValueKind::TimeLimit => "time limit, such as 2h30m",
        }
    }

    pub fn action(self, text: &str) -> Result<Action> {
        match self {
            ValueKind::Signal => {
                let text = text.trim().to_lowercase();
                let signal = text
                    .strip_suffix("batch")
                    .map(|rest| rest.trim_end_matches([' ', '-']));
                Ok(Action::Signal {
                    signal: Signal::parse(signal.unwrap_or(&text))?,
                    batch: signal.is_some(),
                })
            }
            ValueKind::TimeLimit => match units::parse_duration(text)? {
                0 => Err(Error::usage(format!("'{text}' leaves no time"))),
                seconds => Ok(Action::Update(Box::new(Settings {
                    time_seconds: Some(seconds),
                    ..Settings::default()
                }))),
            },
        }
    }
}

/// Describes an action, such as `cancel 12` or `send SIGUSR1 to 3 jobs`.
pub fn phrase(action: &Action, rows: &[Job]) -> String {
    let what = match rows {
        [only] => only.id.to_string(),
        _ => units::count(rows.len() as u64, "job"),
    };
    match action {
        Action::Signal {
            signal,
            batch: true,
        } => format!("send {signal} to the script of {what}"),
        Action::Signal { signal, .. } => format!("send {signal} to {what}"),
        Action::Update(wanted) => {
            format!(
                "set the time limit of {what} to {}",
                wanted
                    .time_seconds
                    .map(units::exact_duration)
                    .unwrap_or_default()
            )
        }
        _ => format!("{} {what}", action.name()),
    }
}

impl App {
    /// Changes the line that is being typed, if there is one.
    pub fn edit(&mut self, change: impl FnOnce(&mut String)) {
        match &mut self.dialog {
            Some(Dialog::Filter) if self.focus == Pane::Log => change(&mut self.log.filter),
            Some(Dialog::Filter) => self.list.change_filter(change, &self.viewer),
            Some(Dialog::Value { text, problem, .. }) => {
                change(text);
                *problem = None;
            }
            _ => {}
        }
    }

    /// Handles a key while a dialog is open.
    pub fn answer(&mut self, code: KeyCode) {
        let is_typing = matches!(self.dialog, Some(Dialog::Filter | Dialog::Value { .. }));
        match code {
            KeyCode::Char(letter) if is_typing => return self.edit(|line| line.push(letter)),
            KeyCode::Backspace if is_typing => {
                return self.edit(|line| {
                    line.pop();
                });
            }
            KeyCode::Esc => self.edit(String::clear),
            KeyCode::Enter => {}
            _ if is_typing => {
                if let Some(by) = movement(code, 10) {
                    self.scroll(self.focus, by);
                }
                return;
            }
            _ => {
                if let Some(by) = movement(code, 10) {
                    self.dialog_top = self.dialog_top.saturating_add_signed(by);
                    return;
                }
            }
        }
        let is_yes = matches!(code, KeyCode::Char('y' | 'Y'));
        self.dialog_top = 0;
        match self.dialog.take() {
            Some(Dialog::Value {
                wanted, text, rows, ..
            }) if code == KeyCode::Enter => {
                self.dialog = Some(match wanted.action(text.trim()) {
                    Ok(action) => Dialog::Confirm(action, rows),
                    Err(error) => Dialog::Value {
                        wanted,
                        text,
                        problem: Some(error.message),
                        rows,
                    },
                })
            }
            Some(Dialog::Confirm(action, rows)) if is_yes => {
                self.running_action = Some(phrase(&action, &rows));
                self.list.marks.clear();
                self.work(Task::Act(
                    action,
                    rows.iter().map(snapshot::id_of).collect(),
                ));
            }
            Some(Dialog::Confirm(..)) => self.notify("nothing was done", style::PLAIN),
            Some(Dialog::Warnings(_, reply)) => {
                let _ = reply.send(is_yes);
            }
            _ => {}
        }
    }

    /// Opens a dialog for the marked rows, or for the selected row if none is marked.
    pub fn propose(&mut self, dialog: impl FnOnce(Vec<Job>) -> Dialog) {
        let mut rows = self.list.marked();
        if rows.is_empty() {
            rows.extend(self.list.current());
        }
        if let Some(running_action) = &self.running_action {
            self.warn(format!("wait for the answer to '{running_action}'"));
        } else if !rows.is_empty() {
            self.dialog = Some(dialog(
                rows.into_iter()
                    .map(|row| self.list.job(row).clone())
                    .collect(),
            ));
        }
    }

    pub fn ask_for(&mut self, wanted: ValueKind) {
        self.propose(|rows| Dialog::Value {
            wanted,
            text: String::new(),
            problem: None,
            rows,
        });
    }
}
