//! A job to submit: its size and its script, in words that fit every scheduler.

use crate::dice::Dice;
use crate::site::{Place, Site};
use crate::support::User;

/// What a job asks for. CPUs, memory and GPUs are those of one node.
#[derive(Clone, Debug, Default)]
pub struct Size {
    /// A comma list.
    pub queue: Option<String>,
    pub node: Option<String>,
    pub cpus: u32,
    pub megabytes: Option<u32>,
    pub gpus: u32,
    pub gpu_model: Option<String>,
    pub seconds: u32,
    pub exclusive: bool,
}

impl Size {
    /// One CPU in the default queue.
    pub fn small(site: &Site) -> Size {
        Size {
            queue: Some(site.default_queue().into()),
            cpus: 1,
            megabytes: Some(240),
            seconds: 600,
            ..Size::default()
        }
    }

    /// A size that can start in this place once it is empty.
    pub fn fitting(site: &Site, place: &Place, dice: &Dice) -> Size {
        let gpus = if place.gpus > 0 && dice.chance(50) {
            dice.number(1..=place.gpus)
        } else {
            0
        };
        // Grid Engine counts GPUs for each slot, and only these counts give an exact share.
        let cpus = if gpus > 0 {
            dice.pick(&[1, 2, 4])
        } else {
            dice.pick(&[1, 1, 2, 3, 4, 6])
        };
        // Every count of CPUs above divides the memory.
        let megabytes = 120 * dice.number(2..=32);
        Size {
            queue: Some(place.queue.clone()),
            cpus: cpus.min(place.usable_cpus),
            megabytes: (site.demands_memory || dice.chance(75)).then_some(megabytes),
            gpus,
            seconds: 60
                * dice.number(
                    5..=place
                        .time_limit_seconds
                        .map_or(600, |limit| (limit / 60).min(600)),
                ),
            ..Size::default()
        }
    }
}

#[derive(Clone)]
pub struct Work {
    pub user: User,
    pub size: Size,
    /// More options for sbatch or qsub.
    pub options: Vec<String>,
    /// The tasks are 1 to this. 0 is no array.
    pub tasks: u32,
    pub throttle: Option<u32>,
    pub held: bool,
    /// Lines of sh. `$TASK` is the task's number, or 0.
    pub body: String,
}

impl Work {
    pub fn new(size: Size, body: impl Into<String>) -> Work {
        Work {
            user: User::Amy,
            size,
            options: Vec::new(),
            tasks: 0,
            throttle: None,
            held: false,
            body: body.into(),
        }
    }

    pub fn with(mut self, option: impl Into<String>) -> Work {
        self.options.push(option.into());
        self
    }

    /// The numbers of its tasks; a plain job has the one task 0.
    pub fn task_numbers(&self) -> Vec<u32> {
        (self.tasks.min(1)..=self.tasks).collect()
    }
}

/// The tasks in one of the ids that `jobs` prints, such as `12_1-5:2,8`. `None` is the whole job.
pub fn tasks_in(id: &str) -> Option<Vec<u32>> {
    let ranges = id.split_once('_')?.1.split(',');
    let tasks = ranges.flat_map(|range| {
        let numbers: Vec<u32> = range
            .split(['-', ':'])
            .map(|number| number.parse().unwrap())
            .collect();
        (numbers[0]..=*numbers.get(1).unwrap_or(&numbers[0]))
            .step_by(*numbers.get(2).unwrap_or(&1) as usize)
    });
    Some(tasks.collect())
}
