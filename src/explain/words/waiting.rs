//! Why a job has not started, whether it ever will, and what would help.

use super::{Case, brief, limit, listed};
use crate::{
    model::{
        Job, Reason, State, TimeLimit, capacity,
        cluster::Queue,
        details::{Diagnosis, Outlook},
        reason::{
            Condition, Dependency, Holder, Limit, LimitScope, Measure, Setting, can_never_be_met,
        },
        units,
    },
    program,
    program::quote,
};

pub(super) const ASK_SUPPORT: &str = "ask your cluster's support";

pub(super) fn will_start(why: impl std::fmt::Display) -> Diagnosis {
    Diagnosis::new(Outlook::WillStart, format!("will start by itself: {why}"))
}

pub(super) fn blocked(why: impl std::fmt::Display) -> Diagnosis {
    Diagnosis::new(
        Outlook::Blocked,
        format!("will not start until someone acts: {why}"),
    )
}

fn never(why: impl std::fmt::Display) -> Diagnosis {
    Diagnosis::new(Outlook::NeverStarts, format!("will never start: {why}"))
}

fn may_start(why: impl std::fmt::Display) -> Diagnosis {
    Diagnosis::new(Outlook::Unknown, format!("may or may not start: {why}"))
}

impl Case<'_> {
    pub(super) fn waiting(&self) -> Diagnosis {
        let job = self.job;
        let clock = &self.viewer.clock;
        let words = || brief::words(job, self.viewer);
        let diagnosis = match job.reason.without_inference() {
            Reason::Dependency(on) => self.dependent(on),
            _ if job.state == State::Error => return self.in_error(),
            Reason::Priority | Reason::Resources(_) => self.waits_for_resources(),
            Reason::AboutToStart(stage) => will_start(stage),
            Reason::Held(Holder::Admin) => {
                blocked("an admin holds it").fix(format!("{ASK_SUPPORT} to release it"))
            }
            Reason::Held(_) => blocked(format!("it is {}", words())).fix(self.command("release")),
            Reason::BeginTime(time) => {
                let when = time.map_or("its begin time".into(), |time| {
                    clock.show_with_distance(time)
                });
                let after = if job.details().restarts > Some(0) {
                    "it has been requeued, and "
                } else {
                    ""
                };
                return self
                    .starts_when_due(format!("{after}it is not to begin before {when}"))
                    .fix(self.update("--begin now"));
            }
            Reason::Throttle(Some(most)) => will_start(format!("its array runs {}", words()))
                .fix(self.update_whole(&format!("--throttle {}", most.saturating_mul(2)))),
            Reason::Throttle(None) => will_start(words()),
            Reason::Limit(limit) => self.limited(limit),
            Reason::Unsatisfiable(setting, why) => never(why).fix(self.other_setting(setting)),
            Reason::OwnReservation => will_start("its reservation has not begun, or is full"),
            Reason::Reserved { maintenance } => self.reserved(*maintenance),
            Reason::NodesUnavailable(nodes) => self.without_nodes(nodes),
            Reason::QueueClosed => {
                let queue = if job.queue.is_empty() {
                    "every queue that could take it".into()
                } else {
                    format!("queue {}", job.queue)
                };
                blocked(format!("{queue} is closed"))
                    .notes(self.out_of_service(None))
                    .fix(self.other_setting(&Setting::Queue))
            }
            Reason::Unproven(_, doubt) => {
                may_start(doubt).fix(format!("if this continues, {ASK_SUPPORT}"))
            }
            Reason::None | Reason::NotLookedUp => Diagnosis::new(
                Outlook::Unknown,
                "is waiting, and the scheduler gave no reason",
            ),
            _ => Diagnosis::new(Outlook::Unknown, format!("is waiting: {}", words()))
                .fix(format!("if this continues, {ASK_SUPPORT}")),
        };
        let estimate = job
            .expected_at
            .filter(|time| *time > clock.now && diagnosis.outlook == Outlook::WillStart);
        let requeued = (job.details().restarts > Some(0)).then(|| {
            "it has run before and was requeued: by preemption, a node failure or a command"
                .to_string()
        });
        diagnosis.notes(requeued).notes(estimate.map(|time| {
            format!(
                "the scheduler expects it to start by {}",
                clock.show_with_distance(time)
            )
        }))
    }

    /// For a job that waits only for a time or for other jobs.
    fn starts_when_due(&self, why: String) -> Diagnosis {
        if !self.job.details().is_queue_hidden {
            return will_start(why);
        }
        let note = "this site hides its queues, \
                    so it is not known yet whether the job's queue can take it";
        Diagnosis::new(Outlook::Unknown, format!("is not due yet: {why}")).notes([note.into()])
    }

    fn dependent(&self, on: &[Dependency]) -> Diagnosis {
        const MAX_NAMED: usize = 5;
        let other =
            |dependency: &Dependency| self.surroundings.predecessors.get(dependency.id.as_ref()?);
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
            let status = other(dependency).map_or(String::new(), |other| {
                format!(" ({})", self.status_of(other))
            });
            format!("job {id}{status} to {verb}")
        };
        let is_either = on.iter().any(|dependency| dependency.alternative);
        let needs = |on: &[&Dependency]| {
            let mut named: Vec<String> = on
                .iter()
                .take(MAX_NAMED)
                .map(|dependency| describe(dependency))
                .collect();
            if on.len() > MAX_NAMED {
                named.push(format!("{} more", on.len() - MAX_NAMED));
            }
            let named = if is_either {
                named.join(" or ")
            } else {
                listed(&named)
            };
            format!(
                "it waits for {}",
                if named.is_empty() {
                    "another job"
                } else {
                    &named
                }
            )
        };
        let such = |test: &dyn Fn(&Dependency) -> bool| {
            on.iter()
                .filter(|dependency| test(dependency))
                .collect::<Vec<_>>()
        };
        // With alternatives, one job that will end is enough.
        let with_outlook = |outlooks: &[Outlook]| {
            let outlook =
                |dependency: &Dependency| self.surroundings.stuck.get(dependency.id.as_ref()?);
            let found = such(&|dependency| {
                outlook(dependency).is_some_and(|outlook| outlooks.contains(outlook))
            });
            let open = such(&|dependency| !dependency.hopeless);
            if is_either && found.len() < open.len() {
                Vec::new()
            } else {
                found
            }
        };
        let ask_about = |on: &[&Dependency]| {
            Some(format!(
                "{} why {}",
                program::name(),
                other(on.first()?)?.id
            ))
        };
        let stuck = with_outlook(&[Outlook::Blocked]);
        let doubtful = with_outlook(&[Outlook::Blocked, Outlook::Unknown]);
        let without = self.update("--after none");
        let is_fixed = self.job.details().has_fixed_dependencies;
        if can_never_be_met(on) && is_fixed {
            never(needs(&such(&|dependency| dependency.hopeless))).fix(format!(
                "end it with '{}' and submit it again",
                self.command("kill")
            ))
        } else if can_never_be_met(on) {
            let retry = on
                .iter()
                .find(|dependency| {
                    dependency.hopeless && dependency.condition == Condition::Succeed
                })
                .and_then(other)
                .filter(|other| other.details().can_be_retried);
            let diagnosis = never(needs(&such(&|dependency| dependency.hopeless)));
            let kill = self.command("kill");
            match retry {
                Some(other) => diagnosis
                    .notes([
                        format!("to run it without waiting: {without}"),
                        format!("to cancel it: {kill}"),
                    ])
                    .fix(format!(
                        "{} retry {}",
                        program::name(),
                        other.id.with_part(Default::default())
                    )),
                None => diagnosis
                    .notes([format!(
                        "the fix runs it without waiting; '{kill}' cancels it"
                    )])
                    .fix(without),
            }
        } else if !stuck.is_empty() {
            blocked(needs(&stuck)).fix(ask_about(&stuck))
        } else if !doubtful.is_empty() {
            may_start(needs(&doubtful)).fix(ask_about(&doubtful))
        } else {
            self.starts_when_due(needs(&such(&|_| true)))
                .fix((!is_fixed).then_some(without))
        }
    }

    /// The name and state of another job, such as `merge, now failed: exit code 3`.
    fn status_of(&self, other: &Job) -> String {
        let state = format!("{}, now {}", other.name, other.state);
        let why = brief(other, self.viewer);
        if !why.is_empty() && why != other.state.to_string() && (other.ended || other.is_hopeless())
        {
            format!("{state}: {why}")
        } else {
            state
        }
    }

    fn limited(&self, limit: &Limit) -> Diagnosis {
        let sentence = limit::sentence(limit);
        if limit.clears() {
            return will_start(sentence);
        } else if !limit.never_clears() {
            let note = "running jobs reserve a part of it until they end, \
                        and at many sites old usage expires";
            return may_start(sentence)
                .notes([note.into()])
                .fix(format!("if this continues, {ASK_SUPPORT} for more"));
        }
        let change = limit
            .allowed
            .filter(|allowed| *allowed > 0 && limit.scope != LimitScope::Budget)
            .and_then(|allowed| {
                Some(match limit.measure {
                    Measure::Time => format!("--time {}", units::exact_duration(allowed)),
                    Measure::Cpus
                        if self.job.node_count.max(self.job.details().processes) <= Some(1) =>
                    {
                        format!("--cpus {allowed}")
                    }
                    // The limit is on a product such as CPUs times minutes, so less time helps.
                    Measure::Minutes(_) | Measure::RunningMinutes(_) => {
                        let minutes = self.job.time_limit.seconds()? / 60;
                        let shorter = allowed
                            .checked_div(limit.asked?.checked_div(minutes)?)
                            .filter(|minutes| *minutes > 0)?;
                        format!("--time {}", units::exact_duration(shorter * 60))
                    }
                    Measure::Memory if limit.scope == LimitScope::Node => {
                        format!("--memory {}", limit::size_flag(allowed))
                    }
                    Measure::Memory => {
                        format!("--memory {}", limit::size_flag(self.job.per_node(allowed)))
                    }
                    _ => return None,
                })
            });
        let elsewhere = self
            .suitable_queue()
            .filter(|_| limit.measure == Measure::Time && limit.setting == Setting::Queue);
        let fix = match (change, limit.scope) {
            (Some(flags), _) => self.update(&flags),
            (None, LimitScope::Job)
                if limit.measure == Measure::Time && limit.allowed.is_none() =>
            {
                format!(
                    "ask for less time, with '{}'",
                    self.update("--time DURATION")
                )
            }
            (None, LimitScope::Budget) => format!("{ASK_SUPPORT} for more"),
            (None, _) => self.other_setting(&Setting::Other),
        };
        never(sentence)
            .notes(elsewhere.map(|queue| format!("if it needs that long: {}", self.move_to(queue))))
            .fix(fix)
    }

    /// The command that moves the job to this queue.
    fn move_to(&self, queue: &Queue) -> String {
        self.update(&format!("--queue {}", quote(&queue.name)))
    }

    /// Another open queue with enough time, CPUs and GPUs for the job. The default is preferred.
    fn suitable_queue(&self) -> Option<&Queue> {
        let suits = |queue: &&Queue| {
            let is_long_enough = match (queue.time_limit.seconds(), self.job.time_limit) {
                (Some(most), TimeLimit::Seconds(asked)) => asked <= most,
                (Some(_), TimeLimit::Unlimited) => false,
                _ => true,
            };
            let is_large_enough = queue.cpus >= self.job.cpus
                && queue.gpus.unwrap_or(0) >= self.job.gpus.unwrap_or(0);
            let nodes: Vec<_> = self
                .surroundings
                .nodes
                .iter()
                .filter(|node| node.is_in(&queue.name))
                .collect();
            let has_nodes = nodes.is_empty() || capacity::shortfall(self.job, &nodes, "").is_none();
            queue.is_open_to(self.job)
                && is_long_enough
                && is_large_enough
                && has_nodes
                && !self.job.may_use(&queue.name)
        };
        self.surroundings
            .queues
            .iter()
            .filter(suits)
            .min_by_key(|queue| (!queue.default, queue.gpus))
    }

    fn other_setting(&self, setting: &Setting) -> String {
        let name = program::name();
        match (setting, self.suitable_queue()) {
            (Setting::Queue, Some(queue)) => self.move_to(queue),
            (Setting::Queue, None) => {
                format!("look for a queue that suits it with '{name} queues', or {ASK_SUPPORT}")
            }
            (Setting::Qos, _) => {
                format!(
                    "give it a QOS that you may use, with '{}'",
                    self.update("--qos NAME")
                )
            }
            (Setting::Account, _) => {
                format!(
                    "give it an account that you may use, with '{}'",
                    self.update("--account NAME")
                )
            }
            (Setting::Memory, _) => {
                format!("ask for memory, with '{}'", self.update("--memory SIZE"))
            }
            (Setting::Other, _) => {
                format!(
                    "end it with '{}' and submit it with a request that '{name} nodes' can meet",
                    self.command("kill")
                )
            }
        }
    }
}
