//! Sets of array task numbers, kept as ranges so that a billion tasks cost no more than one.

use std::{cmp::Reverse, collections::BinaryHeap, fmt};

/// Typed ranges that interleave are merged task by task; this bounds that work.
const MOST_MERGE_STEPS: usize = 2_000_000;

/// `first`, `first + step`, ... `last`. A single task has step 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Run {
    pub first: u32,
    pub step: u32,
    pub last: u32,
}

impl Run {
    /// The tasks from `first` up to at most `bound`.
    fn new(first: u64, bound: u64, step: u64) -> Option<Run> {
        let last = first + bound.checked_sub(first)? / step * step;
        let step = if first == last { 1 } else { step };
        Some(Run {
            first: first.try_into().ok()?,
            step: step.try_into().ok()?,
            last: last.try_into().ok()?,
        })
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

    fn at_least(self, low: u64) -> Option<Run> {
        let (first, step) = (u64::from(self.first), u64::from(self.step));
        Run::new(
            first + low.saturating_sub(first).div_ceil(step) * step,
            self.last.into(),
            step,
        )
    }

    fn below(self, bound: u32) -> Option<Run> {
        Run::new(
            self.first.into(),
            bound.checked_sub(1)?.min(self.last).into(),
            self.step.into(),
        )
    }

    fn common(self, other: Run) -> Option<Run> {
        let (wide, narrow) = if self.step >= other.step {
            (self, other)
        } else {
            (other, self)
        };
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

/// Equal sets have equal runs: they are always built in rising order by `push`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TaskSet(Vec<Run>);

impl TaskSet {
    pub fn single(task: u32) -> TaskSet {
        TaskSet(vec![Run {
            first: task,
            step: 1,
            last: task,
        }])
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
            MOST_MERGE_STEPS,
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

    fn extend(&mut self, run: Option<Run>) {
        run.into_iter().for_each(|run| self.push(run));
    }

    /// Adds tasks above all present ones. After three of them the last run has their step.
    fn push(&mut self, run: Run) {
        run.iter().take(3).for_each(|task| self.push_task(task));
        if let Some(last) = self.0.last_mut() {
            last.last = run.last;
        }
    }

    fn push_task(&mut self, task: u32) {
        let alone = |task| Run {
            first: task,
            step: 1,
            last: task,
        };
        match self.0.last_mut() {
            Some(run) if run.count() == 1 || task - run.last == run.step => {
                (run.step, run.last) = (task - run.last, task);
            }
            Some(run) if run.count() == 2 && run.step > 1 => {
                let pair = Run {
                    first: run.last,
                    step: task - run.last,
                    last: task,
                };
                *run = alone(run.first);
                self.0.push(pair);
            }
            _ => self.0.push(alone(task)),
        }
    }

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
            other
                .overlapping(run)
                .for_each(|theirs| set.extend(run.common(theirs)));
        }
        set
    }

    pub fn without(&self, other: &TaskSet) -> TaskSet {
        let mut set = TaskSet::default();
        for &run in &self.0 {
            let mut rest = Some(run);
            for shared in other
                .overlapping(run)
                .filter_map(|theirs| run.common(theirs))
            {
                set.extend(rest.and_then(|rest| rest.below(shared.first)));
                if u64::from(shared.step) == 2 * u64::from(run.step) {
                    set.extend(Run::new(
                        (shared.first + run.step).into(),
                        shared.last.into(),
                        shared.step.into(),
                    ));
                } else if shared.step != run.step {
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
        self.overlapping(Run {
            first: task,
            step: 1,
            last: task,
        })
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
        let mut tasks: Vec<u32> = tasks.into_iter().collect();
        tasks.sort_unstable();
        tasks.dedup();
        let mut set = TaskSet::default();
        tasks.into_iter().for_each(|task| set.push_task(task));
        set
    }
}

impl fmt::Display for TaskSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, run @ Run { first, step, last }) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match (run.count(), step) {
                (1, _) => write!(f, "{first}")?,
                (_, 1) => write!(f, "{first}-{last}")?,
                (2, _) => write!(f, "{first},{last}")?,
                _ => write!(f, "{first}-{last}:{step}")?,
            }
        }
        Ok(())
    }
}
