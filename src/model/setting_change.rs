//! One setting of an active job: its current value, and the value that an update requests.

use itertools::Itertools;

use super::{
    JobId, Time, TimeLimit,
    reason::{Condition, Dependency},
    request::{Gpus, Predecessor},
    time::Clock,
    units,
};

const NONE: &str = "none";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SettingChange {
    /// The flag's name.
    pub setting: &'static str,
    pub present: String,
    /// The requested value, as the scheduler would store it.
    pub asked: String,
    /// Whether the job already has the requested value.
    pub is_met: bool,
}

impl SettingChange {
    pub fn text(setting: &'static str, present: &str, asked: &str) -> SettingChange {
        let shown = |text: &str| String::from(if text.is_empty() { NONE } else { text });
        SettingChange {
            setting,
            present: shown(present),
            asked: shown(asked),
            is_met: present == asked,
        }
    }

    /// Zero stands for none.
    pub fn count(setting: &'static str, present: Option<u32>, asked: u32) -> SettingChange {
        let text = |count: u32| {
            if count == 0 {
                String::new()
            } else {
                count.to_string()
            }
        };
        SettingChange::text(setting, &text(present.unwrap_or(0)), &text(asked))
    }

    pub fn time(present: TimeLimit, asked: u64) -> SettingChange {
        let present = present
            .seconds()
            .map(units::exact_duration)
            .unwrap_or_default();
        SettingChange::text("time", &present, &units::exact_duration(asked))
    }

    pub fn memory(present: Option<u64>, asked: u64) -> SettingChange {
        SettingChange {
            is_met: present == Some(asked),
            ..SettingChange::text(
                "memory",
                &present.map(units::size).unwrap_or_default(),
                &units::size(asked),
            )
        }
    }

    /// A request without a model keeps the job's own.
    pub fn gpus(present: Option<Gpus>, asked: &Gpus) -> SettingChange {
        let kept = present.as_ref().and_then(|gpus| gpus.model.clone());
        let asked = Gpus {
            model: asked.model.clone().or(kept),
            ..*asked
        };
        SettingChange::text(
            "gpus",
            &present.map(|gpus| gpus.to_string()).unwrap_or_default(),
            &asked.to_string(),
        )
    }

    /// A job that has started lists only the queue that it runs in, so any requested one matches.
    pub fn queue(present: &str, asked: &str, has_started: bool) -> SettingChange {
        let within = |some: &str, all: &str| {
            some.split(',')
                .all(|queue| all.split(',').any(|other| other == queue))
        };
        SettingChange {
            is_met: within(present, asked) && (has_started || within(asked, present)),
            ..SettingChange::text("queue", present, asked)
        }
    }

    /// All times in the past count as "now".
    pub fn begin(present: Option<Time>, asked: Time, clock: &Clock) -> SettingChange {
        const CLOCK_SKEW: Time = 5;
        let ahead = |time: Option<Time>| time.filter(|time| *time > clock.now + CLOCK_SKEW);
        let text = |time| ahead(time).map_or("now".into(), |time| clock.show(time));
        SettingChange {
            is_met: ahead(present) == ahead(Some(asked)),
            ..SettingChange::text("begin", &text(present), &text(Some(asked)))
        }
    }

    /// `usual` is the condition that `--after` stands for. The scheduler removes a dependency when
    /// its job ends, so the request is met if every remaining dependency was requested.
    pub fn after(present: &[Dependency], asked: &[Predecessor], usual: Condition) -> SettingChange {
        let is_asked = |on: &Dependency| {
            let number = on.id.as_ref().map(|id| id.number);
            asked
                .iter()
                .any(|other| Some(other.id.number) == number && other.condition == on.condition)
        };
        let text = |id: &JobId, condition: Condition| {
            let id = JobId {
                prefix: None,
                ..id.clone()
            };
            if condition == usual {
                id.to_string()
            } else {
                format!("{id} (to {condition})")
            }
        };
        let named = |on: &Dependency| match &on.id {
            Some(id) => text(id, on.condition),
            None => "jobs of its name".into(),
        };
        let asked = asked
            .iter()
            .map(|other| text(&other.id, other.condition))
            .join(",");
        SettingChange {
            is_met: present.iter().all(is_asked),
            ..SettingChange::text("after", &present.iter().map(named).join(","), &asked)
        }
    }
}
