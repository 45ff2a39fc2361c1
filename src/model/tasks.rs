//! Sets of array task numbers.
//!
//! A set is stored as ranges with a step, so `1-1000000000` needs no more memory than `1`. The set
//! operations work on whole ranges where they can. Examples here use the syntax that users type:
//! `1-9:2` is the tasks 1, 3, 5, 7 and 9.

use std::{cmp::Reverse, collections::BinaryHeap, fmt};

use itertools::Itertools;

/// Limits the work of parsing. Ranges that interleave must be merged one task at a time.
const MAX_MERGE_STEPS: usize = 2_000_000;

/// For people, a run with a step is written as a list if it has at most this many tasks.
const MAX_LISTED: u64 = 4;

/// `first`, `first + step`, ... `last`. A single task has step 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Run {
    pub first: u32,
    pub step: u32,
    pub last: u32,
}

impl Run {
    /// The tasks from `first` up to at most `bound`, or `None` if there are none.
    ///
    /// The arguments are 64 bits wide so that a caller can step past `u32::MAX` without overflow.
    fn new(first: u64, bound: u64, step: u64) -> Option<Run> {
        let last = first + bound.checked_sub(first)? / step * step;
        let step = if first == last { 1 } else { step };
        Some(Run {
            first: first.try_into().ok()?,
            step: step.try_into().ok()?,
            last: last.try_into().ok()?,
        })
    }

    fn single(task: u32) -> Run {
        Run {
            first: task,
            step: 1,
            last: task,
        }
    }

    pub fn count(self) -> u64 {
        u64::from((self.last - self.first) / self.step) + 1
    }

    pub fn iter(self) -> impl Iterator<Item = u32> {
        (self.first..=self.last).step_by(self.step as usize)
    }

    fn contains(self, task: u32) -> bool {
        (self.first..=self.last).contains(&task) && (task - self.first).is_multiple_of(self.step)
    }

    /// The tasks that are `low` or higher. For `1-9:2` and 4, that is `5-9:2`.
    fn at_least(self, low: u64) -> Option<Run> {
        let first = u64::from(self.first);
        let step = u64::from(self.step);
        Run::new(
            first + low.saturating_sub(first).div_ceil(step) * step,
            self.last.into(),
            step,
        )
    }

    /// The tasks that are lower than `bound`. For `1-9:2` and 5, that is `1-3:2`.
    fn below(self, bound: u32) -> Option<Run> {
        Run::new(
            self.first.into(),
            bound.checked_sub(1)?.min(self.last).into(),
            self.step.into(),
        )
    }

    /// The tasks that are in both runs. For `0-30:2` and `0-30:3`, that is `0-30:6`.
    ///
    /// Shared tasks are evenly spaced, so the first two of them determine the result. They are
    /// found by walking along the run with the larger step.
    fn common(self, other: Run) -> Option<Run> {
        let (wide, narrow) = if self.step >= other.step {
            (self, other)
        } else {
            (other, self)
        };
        // If the runs meet at all, they meet once in every `narrow.step` tasks of `wide`.
        let tries = 2 * narrow.step as usize;
        let last = wide.last.min(narrow.last);
        let candidates = wide
            .at_least(narrow.first.into())?
            .iter()
            .take(tries)
            .take_while(|task| *task <= last);
        let mut shared = candidates.filter(|task| narrow.contains(*task));
        let first = shared.next()?;
        match shared.next() {
            Some(second) => Run::new(first.into(), last.into(), (second - first).into()),
            None => Run::new(first.into(), first.into(), 1),
        }
    }
}

/// A set of tasks, as runs that are in rising order and do not overlap.
///
/// Every set is built by `push_task` or `push`, which always split the same tasks into the same
/// runs. This is why the derived `Eq` and `Hash` are correct.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TaskSet(Vec<Run>);

impl TaskSet {
    pub fn single(task: u32) -> TaskSet {
        TaskSet(vec![Run::single(task)])
    }

    pub fn range(first: u32, last: u32, step: u32) -> TaskSet {
        TaskSet::merge(
            Run::new(first.into(), last.into(), step.max(1).into()),
            usize::MAX,
        )
        .unwrap_or_default()
    }

    /// Reads `3`, `3-9` and `20-40:2`, joined by commas.
    pub fn parse(text: &str) -> Option<TaskSet> {
        let number = |text: &str| super::units::digits::<u32>(text).map(u64::from);
        let run = |piece: &str| {
            let (span, step) = piece.split_once(':').unwrap_or((piece, "1"));
            let (first, last) = span.split_once('-').unwrap_or((span, span));
            Run::new(
                number(first)?,
                number(last)?,
                number(step).filter(|step| *step > 0)?,
            )
        };
        TaskSet::merge(
            text.split(',').map(run).collect::<Option<Vec<Run>>>()?,
            MAX_MERGE_STEPS,
        )
    }

    /// Reads a set that may end in `%N`, the most tasks that run at a time.
    pub fn parse_throttled(text: &str) -> Option<(TaskSet, Option<u32>)> {
        match text.split_once('%') {
            Some((tasks, throttle)) => Some((
                TaskSet::parse(tasks)?,
                Some(super::units::digits(throttle)?),
            )),
            None => Some((TaskSet::parse(text)?, None)),
        }
    }

    pub fn union<'a>(sets: impl IntoIterator<Item = &'a TaskSet>) -> TaskSet {
        TaskSet::merge(
            sets.into_iter().flat_map(|set| set.0.iter().copied()),
            usize::MAX,
        )
        .unwrap_or_default()
    }

    /// The union of runs that may overlap and may be in any order. Returns `None` if that takes
    /// more than `most_steps` steps.
    ///
    /// The runs wait in a heap, ordered by first task and then by step. Each step takes the lowest
    /// run and compares it with the next one:
    ///
    /// 1. If it ends before the next starts, all of it goes into the result.
    /// 2. If it starts before the next, its tasks up to there go into the result. The rest returns
    ///    to the heap.
    /// 3. If both start with the same task, the duplicates are removed from the next run. When the
    ///    next run's step is a multiple of this one's, that is every task up to this run's end.
    ///    Otherwise only the first task is sure to be a duplicate, so such runs (`0-99:2` and
    ///    `0-99:3`) advance one task at a time.
    ///
    /// For example, with `1-10` and `5-20`:
    ///
    /// ```text
    /// heap          case   result
    /// 1-10  5-20    2      1-4
    /// 5-10  5-20    3      1-4
    /// 5-10  11-20   1      1-10
    /// 11-20         1      1-20
    /// ```
    fn merge(runs: impl IntoIterator<Item = Run>, most_steps: usize) -> Option<TaskSet> {
        let mut waiting: BinaryHeap<_> = runs.into_iter().map(Reverse).collect();
        let mut set = TaskSet::default();
        for _ in 0..most_steps {
            let Some(Reverse(run)) = waiting.pop() else {
                return Some(set);
            };
            let Some(&Reverse(next)) = waiting.peek().filter(|next| next.0.first <= run.last)
            else {
                set.push(run);
                continue;
            };
            if next.first > run.first {
                set.extend(run.below(next.first));
                waiting.extend(run.at_least(next.first.into()).map(Reverse));
            } else {
                let covered_to = if next.step.is_multiple_of(run.step) {
                    run.last
                } else {
                    run.first
                };
                waiting.pop();
                waiting.push(Reverse(run));
                waiting.extend(next.at_least(u64::from(covered_to) + 1).map(Reverse));
            }
        }
        None
    }

    /// Calls `push` if there is a run.
    fn extend(&mut self, run: Option<Run>) {
        if let Some(run) = run {
            self.push(run);
        }
    }

    /// Appends a run whose tasks are all higher than those in the set.
    ///
    /// The result is the same as from `push_task` for each task, but takes constant time. Only the
    /// first three tasks are pushed, because the first may join the previous run and the next two
    /// then start a new one. After that the last run has the right step, and only its end moves.
    /// For example, pushing `4-20:2` onto `1-3` gives `1-4`, `1-4,6`, `1-4,6,8`, and `1-4,6-20:2`.
    fn push(&mut self, run: Run) {
        for task in run.iter().take(3) {
            self.push_task(task);
        }
        if let Some(last) = self.0.last_mut() {
            last.last = run.last;
        }
    }

    /// Appends a task that is higher than all those in the set.
    fn push_task(&mut self, task: u32) {
        match self.0.last_mut() {
            // The task continues the last run, or is its second task and so sets its step.
            Some(run) if run.count() == 1 || task - run.last == run.step => {
                run.step = task - run.last;
                run.last = task;
            }
            // Two tasks with a gap are not yet a range, so the second one moves to a new run with
            // this task. That way 1, 5, 6, 7 becomes `1,5-7` and not `1,5,6-7`.
            Some(run) if run.count() == 2 && run.step > 1 => {
                let pair = Run {
                    first: run.last,
                    step: task - run.last,
                    last: task,
                };
                *run = Run::single(run.first);
                self.0.push(pair);
            }
            _ => self.0.push(Run::single(task)),
        }
    }

    /// The runs whose span overlaps that of `run`. They need not share a task with it.
    fn overlapping(&self, run: Run) -> impl Iterator<Item = Run> {
        let start = self.0.partition_point(|own| own.last < run.first);
        self.0[start..]
            .iter()
            .copied()
            .take_while(move |own| own.first <= run.last)
    }

    pub fn intersection(&self, other: &TaskSet) -> TaskSet {
        let mut set = TaskSet::default();
        for &run in &self.0 {
            for theirs in other.overlapping(run) {
                set.extend(run.common(theirs));
            }
        }
        set
    }

    /// The tasks of this set that are not in `other`.
    ///
    /// Each run is cut from left to right by the runs that it shares with `other`. The tasks before
    /// and after a shared run are kept, and so are those in its gaps. For example, from `1-20`:
    ///
    /// ```text
    /// remove    before   in the gaps    after
    /// 5-11      1-4      none           12-20
    /// 5-11:2    1-4      6-10:2         12-20
    /// 5-11:3    1-4      6-7 and 9-10   12-20
    /// ```
    pub fn without(&self, other: &TaskSet) -> TaskSet {
        let mut set = TaskSet::default();
        for &run in &self.0 {
            // The part of `run` after the last shared run so far.
            let mut rest = Some(run);
            for shared in other
                .overlapping(run)
                .filter_map(|theirs| run.common(theirs))
            {
                set.extend(rest.and_then(|rest| rest.below(shared.first)));
                if u64::from(shared.step) == 2 * u64::from(run.step) {
                    // Every second task is removed, so the tasks in the gaps form one run.
                    set.extend(Run::new(
                        (shared.first + run.step).into(),
                        shared.last.into(),
                        shared.step.into(),
                    ));
                } else if shared.step != run.step {
                    // Each gap is a run of its own.
                    for task in shared.iter().take_while(|task| *task < shared.last) {
                        set.extend(
                            run.at_least(u64::from(task) + 1)
                                .and_then(|gap| gap.below(task + shared.step)),
                        );
                    }
                }
                rest = run.at_least(u64::from(shared.last) + 1);
            }
            set.extend(rest);
        }
        set
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|run| run.count()).sum()
    }

    pub fn contains(&self, task: u32) -> bool {
        self.overlapping(Run::single(task))
            .any(|run| run.contains(task))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<u32> {
        self.0.first().map(|run| run.first)
    }

    pub fn last(&self) -> Option<u32> {
        self.0.last().map(|run| run.last)
    }

    /// The task, if there is exactly one.
    pub fn only(&self) -> Option<u32> {
        self.first().filter(|first| self.last() == Some(*first))
    }

    pub fn runs(&self) -> &[Run] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|run| run.iter())
    }
}

impl FromIterator<u32> for TaskSet {
    fn from_iter<I: IntoIterator<Item = u32>>(tasks: I) -> TaskSet {
        let mut set = TaskSet::default();
        for task in tasks.into_iter().sorted_unstable().dedup() {
            set.push_task(task);
        }
        set
    }
}

/// A set travels as text, so that reading it checks it.
impl serde::Serialize for TaskSet {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{self:#}"))
    }
}

impl<'de> serde::Deserialize<'de> for TaskSet {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<TaskSet, D::Error> {
        match &*String::deserialize(from)? {
            "" => Ok(TaskSet::default()),
            text => {
                TaskSet::parse(text).ok_or_else(|| serde::de::Error::custom("bad set of tasks"))
            }
        }
    }
}

/// `{}` is for people, and gives `17,58,99`. `{:#}` is for JSON, CSV and `--ids`, and gives `17-99:41`.
impl fmt::Display for TaskSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let max_listed = if f.alternate() { 2 } else { MAX_LISTED };
        for (index, run @ Run { first, step, last }) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match (run.count(), step) {
                (1, _) => write!(f, "{first}")?,
                (_, 1) => write!(f, "{first}-{last}")?,
                (count, _) if count <= max_listed => write!(f, "{}", run.iter().format(","))?,
                _ => write!(f, "{first}-{last}:{step}")?,
            }
        }
        Ok(())
    }
}
