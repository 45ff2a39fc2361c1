//! The view without its threads: listings and keys go in, and screens and orders come out.

mod cache;
mod keys;
mod screens;

use ratatui::{
    Terminal,
    backend::TestBackend,
    crossterm::event::{Event, KeyCode},
};

use super::{
    app::App,
    cache::JobCache,
    draw,
    message::{Message, Order, Page, Refresh, Tail, Task},
    snapshot,
    snapshot::Snapshot,
};
use crate::{
    model::{
        IdSpec, Job, JobId, Reason, Selection, State, Time, TimeLimit, Viewer, reason::Holder,
        time::Clock,
    },
    output,
    output::Format,
};

static UTC: jiff::tz::TimeZone = jiff::tz::TimeZone::UTC;
const NOW: Time = 1_800_000_000;

fn job(id: &str, name: &str, state: State) -> Job {
    let IdSpec { number, part, .. } = IdSpec::parse_list(id).unwrap().remove(0);
    let started_at = (!state.is_waiting()).then_some(NOW - 1_500);
    Job {
        cluster: crate::model::ClusterId::new("test", "test"),
        id: JobId::new(number, part),
        handle: number,
        name: name.into(),
        user: "amy".into(),
        queue: "batch".into(),
        state,
        ended: state.is_ending(),
        reason: match state {
            State::Failed => Reason::ExitCode(3),
            State::Held => Reason::Held(Holder::Owner),
            State::Pending => Reason::Priority,
            _ => Reason::None,
        },
        nodes: if state.is_waiting() { "" } else { "node01" }.into(),
        cpus: Some(4),
        memory_bytes: Some(8 << 30),
        time_limit: TimeLimit::Seconds(3_600),
        elapsed_seconds: started_at.map(|_| 1_440),
        submitted_at: Some(NOW - 2_000),
        started_at,
        ended_at: state.is_ending().then_some(NOW - 60),
        ..Job::default()
    }
}

fn queue() -> Vec<Job> {
    vec![
        job("11", "train", State::Running),
        job("12_1-6", "align", State::Completed),
        job("12_7", "align", State::Failed),
        job("12_8", "align", State::Running),
        job("12_9-20", "align", State::Pending),
        job("13", "report", State::Held),
        job("9", "fit", State::Failed),
    ]
}

struct Rig {
    app: App,
    cache: JobCache,
    selection: Selection,
}

impl Rig {
    fn empty() -> Rig {
        let viewer = Viewer {
            user: "amy".into(),
            clock: Clock {
                now: NOW,
                zone: || &UTC,
            },
        };
        let app = App::new(output::job::VIEW.layout(Format::Table), viewer, 10);
        Rig {
            app,
            cache: JobCache::default(),
            selection: Selection::default(),
        }
    }

    fn with(jobs: Vec<Job>) -> Rig {
        let mut rig = Rig::empty();
        rig.lists(jobs);
        rig
    }

    fn snapshot(&mut self, jobs: Vec<Job>, whole: bool) -> Snapshot {
        self.cache.update(jobs, whole, self.app.now());
        let arrays: Vec<_> = self.cache.uncounted().map(snapshot::family).collect();
        self.cache.count(arrays, Vec::new());
        self.cache.snapshot(&self.selection, &self.app.viewer)
    }

    fn lists(&mut self, jobs: Vec<Job>) -> &mut Rig {
        let snapshot = Snapshot {
            updated_at: Some(self.app.now()),
            ..self.snapshot(jobs, true)
        };
        self.app.update(Message::Snapshot(snapshot));
        self
    }

    fn after(&mut self, seconds: Time) -> &mut Rig {
        self.app.viewer.clock.now += seconds;
        self
    }

    /// Presses keys, given as letters or as names such as `Esc`, separated by spaces.
    fn press(&mut self, keys: &str) -> &mut Rig {
        let codes = |word: &str| match word {
            "Enter" => vec![KeyCode::Enter],
            "Esc" => vec![KeyCode::Esc],
            "Tab" => vec![KeyCode::Tab],
            "Left" => vec![KeyCode::Left],
            "Right" => vec![KeyCode::Right],
            "Space" => vec![KeyCode::Char(' ')],
            letters => letters.chars().map(KeyCode::Char).collect(),
        };
        self.app.update(Message::Input(
            keys.split(' ')
                .flat_map(codes)
                .map(|code| Event::Key(code.into()))
                .collect(),
        ));
        self
    }

    fn chosen(&self) -> &Job {
        self.app.list.job(self.app.list.current().unwrap())
    }

    fn ids(&self) -> Vec<String> {
        self.app
            .list
            .rows
            .iter()
            .map(|row| self.app.list.job(*row).id.to_string())
            .collect()
    }

    /// Delivers the page of the selected job, made from this record.
    fn loads_page(&mut self, job: Job) -> &mut Rig {
        let records = std::slice::from_ref(&job);
        let page = Page {
            cases: records
                .iter()
                .filter(|job| job.reason != Reason::None)
                .cloned()
                .collect(),
            gauges: output::usage::gauges(records),
            facts: output::details::lines(records, &self.app.viewer),
            log_job: job.started_at.map(|_| job.clone()),
            ..Page::default()
        };
        let key = self.app.list.key(self.app.list.current().unwrap());
        self.app.update(Message::Page(key, Box::new(page)));
        self
    }

    fn logs(&mut self, dropped: u64, lines: impl IntoIterator<Item = String>) -> &mut Rig {
        let tail = Tail {
            is_remote: false,
            path: "/work/train.out".into(),
            warning: None,
            dropped,
            lines: lines.into_iter().collect(),
        };
        self.app
            .update(Message::Tail(self.app.log.number, Ok(tail)));
        self
    }

    /// The actions and page requests since the last call.
    fn orders(&mut self) -> Vec<String> {
        let bare = |id: &IdSpec| JobId::new(id.number, id.part.clone()).to_string();
        let told = |order| match order {
            Order::Work(Task::Act(action, ids)) => Some(format!(
                "{} {}",
                action.name(),
                ids.iter().map(bare).collect::<Vec<_>>().join(" ")
            )),
            Order::Work(Task::LoadPage(request)) => Some(format!("load {}", bare(&request.id))),
            Order::Quit(_) => Some("quit".into()),
            _ => None,
        };
        self.app.orders.drain(..).filter_map(told).collect()
    }

    fn screen(&mut self, width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal
            .draw(|frame| draw::screen(frame, &mut self.app))
            .unwrap();
        let rows = terminal
            .backend()
            .buffer()
            .content
            .chunks(width.max(1).into());
        rows.map(|row| {
            row.iter()
                .map(|cell| cell.symbol())
                .collect::<String>()
                .trim_end()
                .to_string()
                + "\n"
        })
        .collect()
    }
}
