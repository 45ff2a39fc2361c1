//! What each key and the mouse do.

use std::ffi::OsString;

use ratatui::{
    crossterm::event::{
        Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
    },
    layout::Position,
};

use super::{
    app::{App, Pane},
    dialog::{Dialog, ValueKind},
    message::{Order, Refresh},
};
use crate::{
    logs::Stream,
    model::{Action, hostlist},
    output::style,
};

const WHEEL_LINES: isize = 3;
const SIDE_STEP: usize = 20;

/// The number of lines by which a key moves; negative is up. `page` is the height of a page.
pub fn movement(code: KeyCode, page: u16) -> Option<isize> {
    Some(match code {
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::PageUp => -(page.max(1) as isize),
        KeyCode::PageDown => page.max(1) as isize,
        KeyCode::Home | KeyCode::Char('g') => isize::MIN,
        KeyCode::End | KeyCode::Char('G') => isize::MAX,
        _ => return None,
    })
}

impl App {
    pub fn on_event(&mut self, event: &Event) {
        match event {
            Event::Key(key) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                self.on_control_key(key.code)
            }
            // A terminal sends Alt+key as Esc and then the key, so a fast Esc and key look like Alt.
            Event::Key(KeyEvent {
                code, modifiers, ..
            }) if modifiers.contains(KeyModifiers::ALT) => {
                self.on_key(KeyCode::Esc);
                self.on_key(*code);
            }
            Event::Key(key) => self.on_key(key.code),
            Event::Mouse(mouse) => self.on_mouse(mouse),
            Event::Paste(text) => {
                self.edit(|line| line.extend(text.chars().filter(|c| !c.is_control()).take(200)))
            }
            _ => {}
        }
    }

    fn on_control_key(&mut self, code: KeyCode) {
        match code {
            KeyCode::Char('c') => self.orders.push(Order::Quit(Ok(()))),
            KeyCode::Char('z') => self.orders.push(Order::Pause),
            KeyCode::Char('l') => self.orders.push(Order::Redraw),
            KeyCode::Char('r') => self.refresh(Refresh::Now),
            KeyCode::Char('u') => self.edit(String::clear),
            KeyCode::Char('h') => self.on_key(KeyCode::Backspace),
            KeyCode::Char('j') => self.on_key(KeyCode::Enter),
            _ => {}
        }
    }

    fn on_key(&mut self, code: KeyCode) {
        self.clear_notice();
        if self.dialog.is_some() {
            return self.answer(code);
        }
        let page = self
            .area(self.focus)
            .map_or(1, |area| area.height.saturating_sub(3));
        if let Some(by) = movement(code, page) {
            return self.scroll(self.focus, by);
        }
        match (code, self.focus) {
            (KeyCode::Tab, Pane::List) | (KeyCode::BackTab, Pane::Log) => self.focus_on(Pane::Job),
            (KeyCode::Tab, Pane::Job) | (KeyCode::BackTab, Pane::List) => self.focus_on(Pane::Log),
            (KeyCode::Tab | KeyCode::BackTab, _) => self.focus_on(Pane::List),
            (KeyCode::Right, Pane::Log) if !self.log.wraps => self.log.shift += SIDE_STEP,
            (KeyCode::Left, Pane::Log) => self.log.shift = self.log.shift.saturating_sub(SIDE_STEP),
            (KeyCode::Right | KeyCode::Left, Pane::List) => {
                self.list.set_open(code == KeyCode::Right, &self.viewer);
            }
            (KeyCode::Enter, Pane::List) => {
                let array = self.list.current().filter(|row| row.task.is_none());
                if !array
                    .is_some_and(|row| self.list.set_open(!self.list.is_open(row), &self.viewer))
                {
                    self.zoom_on(Pane::Job);
                }
            }
            (KeyCode::Esc | KeyCode::Enter, _) => self.go_back(),
            (KeyCode::F(5), _) => self.refresh(Refresh::Now),
            (KeyCode::Char(letter), _) => self.on_letter(letter),
            _ => {}
        }
    }

    fn on_letter(&mut self, letter: char) {
        match letter {
            'q' if self.running_action.is_some() && !self.was_warned_on_quit => {
                self.was_warned_on_quit = true;
                self.warn("an action is under way; q again leaves without its outcome".into())
            }
            'q' => self.orders.push(Order::Quit(Ok(()))),
            '?' => self.dialog = Some(Dialog::Help),
            'n' => self.dialog = Some(Dialog::Inventory),
            '/' => self.dialog = Some(Dialog::Filter),
            's' => self.list.sort_by_next(&self.viewer),
            'S' => self.list.reverse(&self.viewer),
            'z' => self.is_zoomed = !self.is_zoomed,
            'l' if self.focus == Pane::Log && self.is_zoomed => self.return_to_list(),
            'l' => self.zoom_on(Pane::Log),
            'e' => {
                self.log.stream = match self.log.stream {
                    Stream::Stdout => Stream::Stderr,
                    Stream::Stderr => Stream::Stdout,
                };
                self.log.chosen_stream = Some(self.log.stream);
                self.lower = Pane::Log;
            }
            'w' => {
                self.log.wraps = !self.log.wraps;
                self.log.shift = 0;
            }
            'a' => {
                self.notify("adding the jobs that ended in the last day", style::PLAIN);
                self.refresh(Refresh::WithHistory);
            }
            'x' => {
                self.notify(
                    "hiding the jobs that have ended; a brings them back",
                    style::PLAIN,
                );
                self.refresh(Refresh::WithoutEnded);
            }
            'm' => {
                self.has_mouse = !self.has_mouse;
                self.notify(
                    if self.has_mouse {
                        "the mouse scrolls and chooses"
                    } else {
                        "the mouse selects text"
                    },
                    style::PLAIN,
                );
                self.orders.push(Order::Mouse(self.has_mouse));
            }
            'p' => self.run_program(App::pager),
            'o' => self.run_program(App::login),
            ' ' => self.list.toggle_mark(),
            '*' => self.list.mark_all(),
            'c' => self.propose(|rows| Dialog::Confirm(Action::Cancel { force: false }, rows)),
            'h' => self.propose(|rows| Dialog::Confirm(Action::Hold, rows)),
            'r' => self.propose(|rows| Dialog::Confirm(Action::Release, rows)),
            'u' => self.propose(|rows| Dialog::Confirm(Action::Suspend, rows)),
            'U' => self.propose(|rows| Dialog::Confirm(Action::Resume, rows)),
            'R' => self.propose(|rows| Dialog::Confirm(Action::Requeue, rows)),
            'C' => self.ask_for(ValueKind::Signal),
            't' => self.ask_for(ValueKind::TimeLimit),
            _ => {}
        }
    }

    fn on_mouse(&mut self, mouse: &MouseEvent) {
        let by = match mouse.kind {
            MouseEventKind::ScrollUp => -WHEEL_LINES,
            MouseEventKind::ScrollDown => WHEEL_LINES,
            MouseEventKind::Down(MouseButton::Left) => 0,
            _ => return,
        };
        let place = Position::new(mouse.column, mouse.row);
        match self
            .areas
            .iter()
            .find(|(_, area)| area.contains(place))
            .copied()
        {
            _ if self.dialog.is_some() => {
                self.dialog_top = self.dialog_top.saturating_add_signed(by)
            }
            Some((pane, _)) if by != 0 => self.scroll(pane, by),
            Some((pane, area)) => {
                self.focus_on(pane);
                // The first two lines are the border and the column titles; the last is the border.
                if pane == Pane::List
                    && place.y + 1 < area.bottom()
                    && let Some(line) = (place.y - area.y).checked_sub(2)
                {
                    let position = self.list.top + usize::from(line);
                    if position < self.list.rows.len() {
                        self.list.go_to(position);
                    }
                }
            }
            None => {}
        }
    }

    pub fn scroll(&mut self, pane: Pane, by: isize) {
        match pane {
            Pane::List => self.list.go_to(self.list.cursor.saturating_add_signed(by)),
            Pane::Job => self.page_top = self.page_top.saturating_add_signed(by),
            Pane::Log => self.log.scroll(by),
        }
    }

    fn focus_on(&mut self, pane: Pane) {
        self.focus = pane;
        if pane != Pane::List {
            self.lower = pane;
        }
    }

    fn zoom_on(&mut self, pane: Pane) {
        self.focus_on(pane);
        self.is_zoomed = true;
    }

    fn return_to_list(&mut self) {
        self.focus = Pane::List;
        self.is_zoomed = false;
    }

    /// Handles Esc. Each press undoes one thing: the log filter, the focus, the marks, the list filter.
    fn go_back(&mut self) {
        if self.focus == Pane::Log && !self.log.filter.is_empty() {
            self.log.filter.clear();
        } else if self.is_zoomed || self.focus != Pane::List {
            self.return_to_list();
        } else if !self.list.marks.is_empty() {
            self.list.marks.clear();
        } else if !self.list.filter.is_empty() {
            self.list.change_filter(String::clear, &self.viewer);
        }
    }

    fn run_program(&mut self, command: fn(&App) -> Result<Vec<OsString>, &'static str>) {
        match command(self) {
            _ if self.is_demo => {
                self.show_error("the demo is a recording, so it has no files or nodes to open")
            }
            Ok(words) => self.orders.push(Order::RunProgram(words)),
            Err(problem) => self.show_error(problem),
        }
    }

    fn pager(&self) -> Result<Vec<OsString>, &'static str> {
        let Some(Ok(tail)) = &self.log.tail else {
            return Err("there is no log to open");
        };
        if tail.is_remote {
            return Err("the log is on another machine; the command logs prints all of it");
        }
        let chosen = std::env::var("PAGER")
            .ok()
            .and_then(|line| shlex::split(&line))
            .filter(|words| !words.is_empty());
        let words = chosen
            .unwrap_or(["less", "-fR", "+G"].map(String::from).into())
            .into_iter()
            .map(OsString::from);
        // The `./` keeps a relative path that starts with `-` from being read as a flag.
        Ok(words
            .chain([std::path::Path::new(".").join(&tail.path).into()])
            .collect())
    }

    fn login(&self) -> Result<Vec<OsString>, &'static str> {
        let job = self
            .list
            .current()
            .map(|row| self.list.job(row))
            .filter(|job| job.state.is_placed());
        if job.is_some_and(|job| job.remote_login.is_some() || job.cluster.is_neighbour) {
            return Err("the job is on another cluster, whose nodes cannot be reached from here");
        }
        let node = job
            .and_then(|job| hostlist::expand(&job.nodes)?.into_iter().next())
            .ok_or("the job is on no node")?;
        Ok(["ssh", "--", &node].map(OsString::from).into())
    }
}
