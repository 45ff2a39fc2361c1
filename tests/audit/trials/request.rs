//! What `submit` and `update` ask for, against what the scheduler gives the job.

use super::read_back::Readings;
use crate::case::{Case, Job, Judged, text};
use crate::judge::Given;
use crate::ledger::{Kind, Verdict};
use crate::site::Place;
use crate::support::Scheduler;
use crate::work::{Size, Work};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    /// Directives in the scheduler's many spellings, which `jobs` only reads back.
    Native,
    /// The flags of `submit`, which beat the directives.
    Submit,
    Update,
}

pub fn play(case: &Case) {
    let (dice, gate) = (&case.dice, case.gate("end"));
    let route = dice.pick(&[Route::Native, Route::Submit, Route::Submit, Route::Update]);
    let places = case.site.safe_places();
    let with_gpus: Vec<&Place> = places
        .iter()
        .copied()
        .filter(|place| place.gpus > 0)
        .collect();
    let place = dice.pick(if dice.chance(30) { &with_gpus } else { &places });
    let mut work = Work {
        held: true,
        ..Work::new(Size::fitting(case.site, place, dice), gate.wait())
    };
    if work.size.gpus > 0 && dice.chance(50) {
        work.size.gpu_model = place.gpu_model.clone();
    }
    if route == Route::Native {
        work = respell(case, place, work);
    }
    let (flags, asked) = if route == Route::Native {
        (String::new(), work.size.clone())
    } else {
        change(case, route, place, &work.size)
    };
    let input = format!("{route:?} {flags} {:?} {:?}", work.size, work.options);

    let job = match submit(case, route, &work, &flags, &asked) {
        Ok(job) => job,
        Err(verdict) => return case.claim(Kind::Request, input, Ok(verdict)),
    };
    let mut readings = Readings::of_waiting_job(case, &job, &asked);
    case.run(&format!(
        "{} {}",
        case.cluster.real.installed().release,
        job.id
    ));
    let given = match case.await_given(&job) {
        Ok(Some(given)) => given,
        Ok(None) => {
            return case.claim(
                Kind::Request,
                input,
                compare_with_twin(case, &asked, "does not start"),
            );
        }
        Err(why) => return case.claim(Kind::Request, input, Err(why)),
    };
    if route != Route::Native {
        case.claim(
            Kind::Request,
            format!("given {input}"),
            Ok(check_given(case, &asked, &given)),
        );
    }
    readings.add("runs", &["ls", "show", "usage"]);
    gate.open();
    let verdict = case.await_records(&job, &[0]).map(|_| {
        if !case.site.forgets_ended_jobs {
            readings.add("has ended", &["ls", "usage"]);
        }
        readings.verdict(&given)
    });
    case.claim(Kind::Request, format!("read {input}"), verdict);
}

/// Asks for resources in one of the scheduler's other ways. The size keeps only what is still certain.
fn respell(case: &Case, place: &Place, mut work: Work) -> Work {
    let (dice, size) = (&case.dice, &mut work.size);
    let number = dice.number(1..=6);
    if number == 1 && case.site.has_exclusive_jobs {
        size.exclusive = true;
        return work;
    }
    if !case.is_slurm() {
        if number == 2 && size.gpus == 0 && case.cluster.real.is(Scheduler::Sge) {
            size.cpus = 1;
            return work.with(format!("-pe smp 1-{}", dice.number(2..=4)));
        }
        return work;
    }
    if size.gpus > 0 {
        let gpus = std::mem::take(&mut size.gpus);
        let spellings = [
            format!("--gpus={gpus}"),
            format!("--gpus-per-node={gpus}"),
            format!("-n {gpus} --gpus-per-task=1"),
        ];
        return work.with(dice.pick(&spellings));
    }
    let option = match number {
        2 if case.site.places_in(&place.queue).len() > 1 => "-N 2".into(),
        3 => format!(
            "--mem-per-cpu={}M",
            size.megabytes.take().map_or(100, |total| total / 6)
        ),
        4 if place.shards > 0 => "--gres=shard:2".into(),
        _ => {
            size.cpus = size.cpus.min(2);
            format!("-N 1 -n {}", dice.number(2..=3))
        }
    };
    work.with(option)
}

/// Flags that change some parts of a size, and the size that results.
fn change(case: &Case, route: Route, place: &Place, old: &Size) -> (String, Size) {
    let dice = &case.dice;
    let (new, mut size, mut flags) = (
        Size::fitting(case.site, place, dice),
        old.clone(),
        Vec::new(),
    );
    if dice.chance(60) {
        // A Grid Engine directive for each slot follows the count, so `submit` is given the totals too.
        size.cpus = dice.pick(&[1, 2, 3, 4, 6]).min(place.usable_cpus);
        flags.push(format!("--cpus {}", size.cpus));
    }
    let restate = route == Route::Submit && !case.is_slurm() && size.cpus != old.cpus;
    if dice.chance(60) || (restate && old.megabytes.is_some()) {
        size.megabytes = new.megabytes.or(Some(1200));
        flags.push(format!("--memory {}M", size.megabytes.unwrap()));
    }
    if route == Route::Submit && place.gpus > 0 && (dice.chance(60) || (restate && old.gpus > 0)) {
        size.gpus = dice.number(1..=place.gpus);
        flags.push(format!("--gpus {}", size.gpus));
    }
    if dice.chance(50) || flags.is_empty() {
        // Only an admin may raise a limit on Slurm.
        size.seconds = if route == Route::Update {
            new.seconds.min(old.seconds - 60)
        } else {
            new.seconds
        };
        flags.push(format!("--time {}m", size.seconds / 60));
    }
    if dice.chance(30) && size.gpus == 0 {
        size.queue = Some(case.site.default_queue().into());
        flags.push(format!("--queue {}", case.site.default_queue()));
    }
    (flags.join(" "), size)
}

/// The job, held. The error is the verdict on a refusal.
fn submit(
    case: &Case,
    route: Route,
    work: &Work,
    flags: &str,
    asked: &Size,
) -> Result<Job, Verdict> {
    let refused = |why: &str| {
        compare_with_twin(case, asked, &format!("is refused ({why})"))
            .unwrap_or_else(Verdict::Undecided)
    };
    if route == Route::Submit {
        let name = case.write("job", work);
        let run = case.run(&format!("jobs submit {name}.sh {flags}"));
        return case
            .adopt(&name, &run)
            .ok_or_else(|| refused(run.stderr.trim()));
    }
    let job = case.submit("job", work).map_err(Verdict::Undecided)?;
    if route == Route::Update {
        let outcome = case
            .ask(&format!("update {} {flags}", job.id))?
            .pop()
            .unwrap_or_default();
        match text(&outcome, "outcome") {
            "done" | "unchanged" => {}
            "unknown" => {
                return Err(Verdict::Unknown(format!(
                    "update {flags}: {}",
                    text(&outcome, "message")
                )));
            }
            _ => return Err(refused(text(&outcome, "message"))),
        }
    }
    Ok(job)
}

/// A request that fails is the fault of `jobs` if the same one works with the scheduler's own command.
fn compare_with_twin(case: &Case, size: &Size, failure: &str) -> Judged<Verdict> {
    let gate = case.gate("twin");
    let twin = case.submit("twin", &Work::new(size.clone(), gate.wait()))?;
    case.await_given(&twin)?
        .ok_or("the scheduler does not start such a job")?;
    Ok(Verdict::False(format!(
        "the request {failure}, though the scheduler runs such a job"
    )))
}

fn check_given(case: &Case, asked: &Size, given: &Given) -> Verdict {
    // Slurm gives whole cores.
    let cpus = asked.cpus..=asked.cpus.next_multiple_of(case.site.threads_per_core);
    let memory = asked.megabytes.is_none_or(|asked| {
        given
            .megabytes
            .is_some_and(|given| (given - f64::from(asked)).abs() < 8.0)
    });
    let parts = [
        ("CPUs", cpus.contains(&given.cpus) && given.nodes == 1),
        ("memory", memory),
        ("GPUs", (given.gpus - f64::from(asked.gpus)).abs() < 0.01),
        (
            "GPU model",
            asked.gpu_model.is_none() || asked.gpu_model == given.gpu_model,
        ),
        ("time", given.seconds == Some(asked.seconds)),
        ("queue", asked.queue.as_ref() == Some(&given.queue)),
    ];
    Verdict::of_all(parts.map(|(what, holds)| {
        Verdict::true_if(holds, || {
            format!("wrong {what}: it asked for {asked:?} and has {given:?}")
        })
    }))
}
