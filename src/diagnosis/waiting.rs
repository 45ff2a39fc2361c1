//! Why a job has not started, whether it ever will, and what would help.

use super::{Case, brief, limit, listed};
use crate::{
    model::{
        Finding, Job, State, TimeLimit, capacity,
        cluster::Queue,
        details::{Diagnosis, Outlook},
        finding::{Condition, Dependency, Holder, Limit, Measure, Reach, Setting, can_never_be_met},
        units,
    },
    program::{self, quote},
};

pub(super) const ASK_SUPPORT: &str = "ask your cluster's support";

pub(super) fn will_start(why: impl std::fmt::Display) -> Diagnosis {
    Diagnosis::new(Outlook::WillStart, format!("will start by itself: {why}"))
}

pub(super) fn blocked(why: impl std::fmt::Display) -> Diagnosis {
    Diagnosis::new(Outlook::Blocked, format!("will not start until someone acts: {why}"))
}

fn never(why: impl std::fmt::Display) -> Diagnosis {
    Diagnosis::new(Outlook::NeverStarts, format!("will never start: {why}"))
}

fn may_start(why: impl std::fmt::Display) -> Diagnosis {
    Diagnosis::new(Outlook::Unknown, format!("may or may not start: {why}"))
}

impl Case<'_> {
    pub(super) fn waiting(&self) -> Diagnosis {
        let (job, clock) = (self.job, &self.viewer.clock);
        let words = || brief::words(job, self.viewer);
        let diagnosis = match job.finding.plain() {
            _ if job.state == State::Error => return self.in_error(),
            Finding::Priority | Finding::Resources(_) => self.in_line(),
            Finding::Passing(stage) => will_start(stage),
            Finding::Dependency(on) => self.dependent(on),
            Finding::Held(Holder::Admin) => blocked("an admin holds it").fix(format!("{ASK_SUPPORT} to release it")),
            Finding::Held(_) => blocked(format!("it is {}", words())).fix(self.command("release", "")),
            Finding::BeginTime(time) => {
                let when = time.map_or("its begin time".into(), |time| clock.show_with_distance(time));
                let after = if job.details().restarts > Some(0) { "it has been requeued, and " } else { "" };
                return self
                    .starts_when_due(format!("{after}it is not to begin before {when}"))
                    .fix(self.command("update", "--begin now"));
            }
            Finding::Throttle(Some(most)) => will_start(format!("its array runs {}", words()))
                .fix(self.command("update", &format!("--throttle {}", most.saturating_mul(2)))),
            Finding::Throttle(None) => will_start(words()),
            Finding::Limit(limit) => self.limited(limit),
            Finding::Misfit(setting, why) => never(why).fix(self.other_setting(setting)),
            Finding::OwnReservation => will_start("its reservation has not begun, or is full"),
            Finding::Reserved { maintenance } => self.reserved(*maintenance),
            Finding::NodesUnavailable(nodes) => self.without_nodes(nodes),
            Finding::QueueClosed => {
                let queue = if job.queue.is_empty() {
                    "every queue that could take it".into()
                } else {
                    format!("queue {}", job.queue)
                };
                blocked(format!("{queue} is closed"))
                    .notes(self.out_of_service(None))
                    .fix(self.other_setting(&Setting::Queue))
            }
            Finding::Unproven(_, doubt) => may_start(doubt).fix(format!("if it stays so, {ASK_SUPPORT}")),
            Finding::None | Finding::NotLookedUp => {
                Diagnosis::new(Outlook::Unknown, "is waiting, and the scheduler gave no reason")
            }
            _ => Diagnosis::new(Outlook::Unknown, format!("is waiting: {}", words()))
                .fix(format!("if it stays so, {ASK_SUPPORT}")),
        };
        let estimate = job.expected_at.filter(|time| *time > clock.now && diagnosis.outlook == Outlook::WillStart);
        let requeued = (job.details().restarts > Some(0))
            .then(|| "it has run before and was requeued: by preemption, a node failure or a command".to_string());
        diagnosis.notes(requeued).notes(
            estimate.map(|time| format!("the scheduler expects it to start by {}", clock.show_with_distance(time))),
        )
    }

    /// For a job that waits only for a time or for other jobs.
    fn starts_when_due(&self, why: String) -> Diagnosis {
        if !self.job.details().is_queue_hidden {
            return will_start(why);
        }
        let note = "this site hides its queues, so it is not known yet whether the job's queue can take it";
        Diagnosis::new(Outlook::Unknown, format!("is not due yet: {why}")).notes([note.into()])
    }

    fn dependent(&self, on: &[Dependency]) -> Diagnosis {
        const MOST_NAMED: usize = 5;
        let other = |dependency: &Dependency| self.around.predecessors.get(dependency.id.as_ref()?);
        let describe = |dependency: &Dependency| {
            let Some(id) = &dependency.id else {
                return if dependency.hopeless {
                    "a job that did not succeed"
                } else {
                    "the earlier jobs of the same name"
                }
                .into();
            };
            let verb = match dependency.condition {
                Condition::Start => "start",
                Condition::Succeed => "succeed",
                Condition::Fail => "fail",
                Condition::SameTask => "finish the matching task",
                Condition::End | Condition::Singleton => "end",
            };
            let standing = other(dependency).map_or(String::new(), |other| format!(" ({})", self.standing(other)));
            format!("job {id}{standing} to {verb}")
        };
        let is_either = on.iter().any(|dependency| dependency.alternative);
        let needs = |on: &[&Dependency]| {
            let mut named: Vec<String> = on.iter().take(MOST_NAMED).map(|dependency| describe(dependency)).collect();
            named.extend((on.len() > MOST_NAMED).then(|| format!("{} more", on.len() - MOST_NAMED)));
            let named = if is_either { named.join(" or ") } else { listed(&named) };
            format!("it waits for {}", if named.is_empty() { "another job" } else { &named })
        };
        let such =
            |test: &dyn Fn(&Dependency) -> bool| on.iter().filter(|dependency| test(dependency)).collect::<Vec<_>>();
        // With alternatives, one job that will end is enough.
        let with_outlook = |outlooks: &[Outlook]| {
            let outlook = |dependency: &Dependency| self.around.stuck.get(dependency.id.as_ref()?);
            let found = such(&|dependency| outlook(dependency).is_some_and(|outlook| outlooks.contains(outlook)));
            let open = such(&|dependency| !dependency.hopeless);
            if is_either && found.len() < open.len() { Vec::new() } else { found }
        };
        let ask_about = |on: &[&Dependency]| Some(format!("{} why {}", program::name(), other(on.first()?)?.id));
        let (stuck, doubtful) =
            (with_outlook(&[Outlook::Blocked]), with_outlook(&[Outlook::Blocked, Outlook::Unknown]));
        let without = self.command("update", "--after none");
        if can_never_be_met(on) {
            never(needs(&such(&|dependency| dependency.hopeless)))
                .notes([format!("the fix runs it regardless; '{}' gives it up", self.command("kill", ""))])
                .fix(without)
        } else if !stuck.is_empty() {
            blocked(needs(&stuck)).fix(ask_about(&stuck))
        } else if !doubtful.is_empty() {
            may_start(needs(&doubtful)).fix(ask_about(&doubtful))
        } else {
            self.starts_when_due(needs(&such(&|_| true))).fix(without)
        }
    }

    /// `merge, now failed: exit code 3`.
    fn standing(&self, other: &Job) -> String {
        let why = Some(brief(other, self.viewer))
            .filter(|why| !why.is_empty() && (other.ended || other.finding.is_hopeless()));
        why.into_iter().fold(format!("{}, now {}", other.name, other.state), |state, why| format!("{state}: {why}"))
    }

    fn limited(&self, limit: &Limit) -> Diagnosis {
        let sentence = limit::sentence(limit);
        if limit.clears() {
            return will_start(sentence);
        } else if !limit.never_clears() {
            let note = "running jobs reserve a part of it until they end, and at many sites old usage expires";
            return may_start(sentence).notes([note.into()]).fix(format!("if it stays so, {ASK_SUPPORT} for more"));
        }
        let change = limit.allowed.filter(|allowed| *allowed > 0 && limit.reach != Reach::Budget).and_then(|allowed| {
            Some(match limit.measure {
                Measure::Time => format!("--time {}", units::exact_duration(allowed)),
                Measure::Cpus if self.job.node_count.max(self.job.details().processes) <= Some(1) => {
                    format!("--cpus {allowed}")
                }
                // The limit counts CPUs, or the like, times minutes.
                Measure::Other(ref words) if words.ends_with("minutes") => {
                    let minutes = self.job.time_limit.seconds()? / 60;
                    let shorter =
                        allowed.checked_div(limit.asked?.checked_div(minutes)?).filter(|minutes| *minutes > 0)?;
                    format!("--time {}", units::exact_duration(shorter * 60))
                }
                Measure::Memory if limit.reach == Reach::Node => format!("--memory {}", limit::size_flag(allowed)),
                Measure::Memory => format!("--memory {}", limit::size_flag(self.job.per_node(allowed))),
                _ => return None,
            })
        });
        let elsewhere =
            self.roomier_queue().filter(|_| limit.measure == Measure::Time && limit.setting == Setting::Queue);
        let fix = match (change, limit.reach) {
            (Some(flags), _) => self.command("update", &flags),
            (None, Reach::Job) if limit.measure == Measure::Time && limit.allowed.is_none() => {
                format!("ask for less time, with '{}'", self.command("update", "--time DURATION"))
            }
            (None, Reach::Budget) => format!("{ASK_SUPPORT} for more"),
            (None, _) => self.other_setting(&Setting::Other),
        };
        let moved = |queue: &Queue| self.command("update", &format!("--queue {}", quote(&queue.name)));
        never(sentence).notes(elsewhere.map(|queue| format!("if it needs that long: {}", moved(queue)))).fix(fix)
    }

    /// Another open queue whose time limit and GPUs would do, the default one if possible.
    fn roomier_queue(&self) -> Option<&Queue> {
        let suits = |queue: &&Queue| {
            let is_long_enough = match (queue.time_limit.seconds(), self.job.time_limit) {
                (Some(most), TimeLimit::Seconds(asked)) => asked <= most,
                (Some(_), TimeLimit::Unlimited) => false,
                _ => true,
            };
            let is_large_enough = queue.cpus >= self.job.cpus && queue.gpus.unwrap_or(0) >= self.job.gpus.unwrap_or(0);
            let is_open = queue.is_open_to(self.job);
            let nodes: Vec<_> = self.around.nodes.iter().filter(|node| node.is_in(&queue.name)).collect();
            let has_nodes = nodes.is_empty() || capacity::shortfall(self.job, &nodes, "").is_none();
            is_open && is_long_enough && is_large_enough && has_nodes && !self.job.may_use(&queue.name)
        };
        self.around.queues.iter().filter(suits).min_by_key(|queue| (!queue.default, queue.gpus))
    }

    fn other_setting(&self, setting: &Setting) -> String {
        let name = program::name();
        match (setting, self.roomier_queue()) {
            (Setting::Queue, Some(queue)) => self.command("update", &format!("--queue {}", quote(&queue.name))),
            (Setting::Queue, None) => format!("look for a queue that suits it with '{name} queues', or {ASK_SUPPORT}"),
            (Setting::Qos, _) => {
                format!("give it a QOS that you may use, with '{}'", self.command("update", "--qos NAME"))
            }
            (Setting::Account, _) => {
                format!("give it an account that you may use, with '{}'", self.command("update", "--account NAME"))
            }
            (Setting::Memory, _) => format!("ask for memory, with '{}'", self.command("update", "--memory SIZE")),
            (Setting::Other, _) => {
                format!(
                    "end it with '{}' and submit it with a request that '{name} nodes' can meet",
                    self.command("kill", "")
                )
            }
        }
    }
}
