//! "A job of this size fits here now", against submitting that job.

use serde_json::Value;

use super::stage;
use crate::case::{Case, Judged, text};
use crate::cluster::Cluster;
use crate::gate::Gate;
use crate::ledger::{Kind, Verdict};
use crate::site::Place;
use crate::support::{State, User};
use crate::work::{Size, Work};

const PROBES: u32 = 9;

pub fn play(cluster: &Cluster, round: u32) {
    if !cluster.site().shows_nodes {
        return;
    }
    let stage = Case::new(cluster, format!("round{round}-load"));
    let gate = stage.gate("all");
    let load = match add_load(&stage, &gate) {
        Ok(load) => load,
        Err(why) => return stage.claim(Kind::Capacity, "the whole round", Err(why)),
    };
    let _closed = stage.dice.chance(25).then(|| stage::close_node(&stage));
    for number in 1..=PROBES {
        let case = Case::new(cluster, format!("round{round}-room{number}"));
        case.builds_on(&stage);
        let place = case.dice.pick(&case.site.places);
        match question(&case, &place) {
            Ok((size, fits)) => case.claim(
                Kind::Capacity,
                format!("{size:?} beside {load}"),
                judge(&case, &place, size, fits),
            ),
            Err(verdict) => case.claim(Kind::Capacity, format!("{place:?}"), Ok(verdict)),
        }
    }
}

/// Starts jobs in some places and cancels those that have to wait, so that no job is ahead of a probe.
fn add_load(stage: &Case, gate: &Gate) -> Judged<String> {
    stage.cluster.watch("the queue is empty", |rows| {
        rows.iter().all(|row| row.is_booting).then_some(())
    })?;
    let mut load = Vec::new();
    // A job in a queue that preempts would change the load while it is measured.
    for (index, place) in stage
        .site
        .real_places()
        .into_iter()
        .enumerate()
        .filter(|(_, place)| !place.preempts)
    {
        for copy in 1..=stage.dice.number(0..=2) {
            let work = stage::occupant(stage, place, gate, 20);
            load.extend(
                stage
                    .submit(&format!("occupant{index}-{copy}"), &work)
                    .map(|job| (job, work.size)),
            );
        }
    }
    stage.cluster.judge.await_pass();
    for row in stage
        .cluster
        .rows()
        .iter()
        .filter(|row| row.state == State::Pending)
    {
        stage.run_as(
            User::Root,
            &format!("{} {}", stage.cluster.real.installed().cancel, row.job),
        );
    }
    stage.cluster.watch("only the load runs", |rows| {
        rows.iter()
            .all(|row| row.state == State::Running || row.is_booting)
            .then_some(())
    })?;
    Ok(format!(
        "{:?}",
        load.iter().map(|(_, size)| size).collect::<Vec<_>>()
    ))
}

/// A size, and whether `jobs` says that it fits in this place. Most sizes lie at the edge of what is said to be free.
fn question(case: &Case, place: &Place) -> Result<(Size, bool), Verdict> {
    let dice = &case.dice;
    let drawn = Size::fitting(case.site, place, dice);
    let mut size = Size {
        node: Some(place.node.clone()),
        megabytes: drawn.megabytes.or(Some(240)),
        seconds: 300,
        ..drawn
    };
    let (edge, over) = (dice.number(1..=5), u32::from(dice.chance(35)));

    let nodes = case.ask(&format!("nodes {} -q {}", place.node, place.queue))?;
    let node = nodes.first().unwrap_or(&Value::Null);
    let free = |key: &str| node[key].as_u64().filter(|free| *free > 0);
    match (
        edge,
        free("cpus_free"),
        free("memory_free_bytes"),
        free("gpus_free"),
    ) {
        (1, _, Some(bytes), _) if case.site.counts_memory => {
            size = Size {
                cpus: 1,
                megabytes: Some((bytes >> 20) as u32 + 200 * over),
                ..size
            };
        }
        (2 | 3, _, _, Some(gpus)) => {
            size = Size {
                cpus: 1,
                gpus: gpus as u32 + over,
                ..size
            }
        }
        (..=4, Some(cpus), _, _) => {
            size = Size {
                cpus: (cpus as u32).min(place.cpus) + over,
                gpus: 0,
                ..size
            }
        }
        _ => {}
    }
    // Each slot of a Grid Engine job needs enough memory for a shell.
    size.megabytes = size.megabytes.max(Some(30 * size.cpus));
    let gpus = if size.gpus > 0 {
        format!(" --gpus {}", size.gpus)
    } else {
        String::new()
    };
    let flags = format!(
        "-q {} --cpus {} --memory {}M{gpus}",
        place.queue,
        size.cpus,
        size.megabytes.unwrap()
    );
    let fits = case
        .ask(&format!("nodes {flags}"))?
        .iter()
        .any(|node| text(node, "name") == place.node);
    let figures = ["state", "cpus_free", "memory_free_bytes", "gpus_free"]
        .map(|key| format!("{key} {}", node[key]));
    case.note(format!("  {}: {}", place.node, figures.join(", ")));
    Ok((size, fits))
}

fn judge(case: &Case, place: &Place, size: Size, fits: bool) -> Judged<Verdict> {
    let running = || {
        case.cluster
            .rows()
            .iter()
            .filter(|row| row.state == State::Running)
            .count()
    };
    let others = running();
    let what = format!(
        "{} CPUs, {}M and {} GPUs",
        size.cpus,
        size.megabytes.unwrap(),
        size.gpus
    );
    let starts = starts_now(case, size, fits)?;
    if place.preempts && running() < others {
        // The load comes back by itself, and must not do so during the next probe.
        case.cluster.watch("the load is back", |rows| {
            rows.iter()
                .all(|row| row.state == State::Running || row.is_booting)
                .then_some(())
        })?;
    }
    let (said, happened) = if fits {
        ("fit", "did not start")
    } else {
        ("do not fit", "started")
    };
    Ok(Verdict::true_if(starts == fits, || {
        format!(
            "{what} {said} on {} in {}; such a job {happened}",
            place.node, place.queue
        )
    }))
}

/// Submits the job, and removes it again.
fn starts_now(case: &Case, size: Size, is_expected: bool) -> Judged<bool> {
    let work = Work::new(size, "true");
    let Ok(job) = case.submit("probe", &work) else {
        return Ok(false);
    };
    let has_started = || {
        case.starts(&job, 0) > 0
            || case
                .cluster
                .rows_of(job.id)
                .iter()
                .any(|row| row.state != State::Pending)
    };
    // Before a job that does not start is held against `jobs`, the scheduler gets more time.
    let passes = if is_expected { 3 } else { 1 };
    let starts = (0..passes).any(|_| {
        case.cluster.judge.await_pass();
        has_started()
    });
    case.cancel_all();
    case.await_rows(&job, "is gone", |rows| {
        rows.iter().all(|row| row.is_booting)
    })?;
    Ok(starts)
}
