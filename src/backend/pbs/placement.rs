//! Turns the flags for CPUs, memory, GPUs and nodes into `select` and `place`.

use super::{
    Pbs,
    chunks::{self, Chunk},
    options::{self, QsubOption},
    values,
};
use crate::{
    error::{Error, Result},
    model::{Settings, Submission, hostlist, request::Gpus},
};

/// The chunks that these options ask for.
pub fn chunks_of(options: &[QsubOption]) -> Option<Vec<Chunk>> {
    match options::named(options, 'l', "select") {
        Some(select) => chunks::parse(select),
        None => Some(vec![chunks::of_old_style(&options::resources(options))?]),
    }
}

/// `select` and `place`, if a flag changes them.
pub fn of_flags(
    pbs: &Pbs,
    submission: &Submission,
    given: &[QsubOption],
) -> Result<Vec<QsubOption>> {
    let Submission {
        settings, options, ..
    } = submission;
    let has_shape =
        options.nodes.is_some() || options.processes.is_some() || options.node.is_some();
    let has_size =
        settings.cpus.is_some() || settings.memory_bytes.is_some() || settings.gpus.is_some();
    if !(has_shape || has_size || options.exclusive || options.memory_bytes_per_cpu.is_some()) {
        return Ok(Vec::new());
    }
    let mut chunks = chunks_of(given).ok_or_else(|| {
        Error::usage("the script's request for nodes has a form that flags cannot change")
            .hint("write it as -l select=2:ncpus=4:mem=8gb")
    })?;
    let is_old_spread = options::named(given, 'l', "nodes").is_some() && chunks[0].count > 1;
    let old_place =
        options::named(given, 'l', "place").unwrap_or(if is_old_spread { "scatter" } else { "" });
    let mut place: Vec<&str> = old_place
        .split(':')
        .filter(|word| !word.is_empty())
        .collect();
    if has_shape {
        let first = only_kind(&mut chunks)?.clone();
        let is_spread;
        (chunks, is_spread) = shaped(&first, submission)?;
        if options.nodes.is_some() || options.processes.is_some() || is_spread {
            place.retain(|word| !["free", "pack", "scatter", "vscatter"].contains(word));
            place.extend(is_spread.then_some("scatter"));
        }
    }
    if options.exclusive {
        place.retain(|word| !["shared", "excl", "exclhost"].contains(word));
        place.push("exclhost");
    }
    let place = place.join(":");
    for chunk in chunks
        .chunks_mut(if has_shape { 1 } else { usize::MAX })
        .filter(|_| has_size)
    {
        resize(pbs, chunk, settings, &place)?;
    }
    for chunk in &mut chunks {
        if chunk.get("ncpus").is_none() {
            chunk.set_cpus(1);
        }
        if let (None, Some(each)) = (settings.memory_bytes, options.memory_bytes_per_cpu) {
            chunk.set(
                "mem",
                values::write_size(each.saturating_mul(chunk.amount("ncpus").unwrap_or(1))),
            );
        }
    }
    let mut own = vec![QsubOption::resource("select", &chunks::write(&chunks))];
    own.extend((!place.is_empty()).then(|| QsubOption::resource("place", &place)));
    Ok(own)
}

fn only_kind(chunks: &mut [Chunk]) -> Result<&mut Chunk> {
    match chunks {
        [only] => Ok(only),
        _ => Err(Error::usage(
            "the job asks for several kinds of chunk, so it is unclear which one to change",
        )
        .hint("change its select yourself")),
    }
}

/// Copies of `old` for the nodes and the processes that flags ask for, and whether each needs a
/// node of its own.
fn shaped(old: &Chunk, submission: &Submission) -> Result<(Vec<Chunk>, bool)> {
    let Submission {
        settings, options, ..
    } = submission;
    let hosts = options
        .node
        .as_deref()
        .and_then(hostlist::expand)
        .unwrap_or_default();
    if let ([host], None, None) = (&hosts[..], options.nodes, options.processes) {
        let mut chunk = old.clone();
        chunk.set("host", host);
        return Ok((vec![chunk], false));
    } else if options.nodes.or(options.processes).is_none()
        && old.count > 1
        && old.count as usize != hosts.len()
    {
        return Err(Error::usage(format!(
            "the script asks for {} chunks, and --node names {} nodes",
            old.count,
            hosts.len()
        ))
        .hint("name one node, or one for each chunk"));
    }
    let is_sized_by_node = settings.memory_bytes.is_some()
        || settings.gpus.is_some()
        || old.count == 1 && old.get("mem").is_some();
    let nodes = options
        .nodes
        .or(u32::try_from(hosts.len()).ok().filter(|count| *count > 0));
    if !hosts.is_empty() && nodes != u32::try_from(hosts.len()).ok() {
        return Err(
            Error::usage("on PBS, --node must name as many nodes as --nodes asks for")
                .hint("leave out --nodes"),
        );
    }
    let (count, processes) = match (nodes, options.processes) {
        (Some(nodes), processes) => (
            nodes,
            processes
                .unwrap_or(nodes.saturating_mul(old.processes()))
                .max(nodes),
        ),
        (None, Some(processes)) if is_sized_by_node => (1, processes),
        (None, processes) => (processes.unwrap_or(1), processes.unwrap_or(1)),
    };
    let with_processes = |count: u32, each: u32| {
        let mut chunk = Chunk {
            count,
            ..old.clone()
        };
        if options.processes.is_some() {
            chunk.set("mpiprocs", each);
            chunk.set_cpus(old.cpus_for_each_process().max(1));
        }
        chunk
    };
    // The first nodes take the processes that are left over.
    let (each, fuller) = (processes / count, processes % count);
    let mut chunks = vec![
        with_processes(fuller, each + 1),
        with_processes(count - fuller, each),
    ];
    chunks.retain(|chunk| chunk.count > 0);
    if !hosts.is_empty() {
        let singles = chunks.iter().flat_map(|it| {
            std::iter::repeat_n(
                Chunk {
                    count: 1,
                    ..it.clone()
                },
                it.count as usize,
            )
        });
        let on_host = |(mut chunk, host): (Chunk, &String)| {
            chunk.set("host", host);
            chunk
        };
        chunks = singles.zip(&hosts).map(on_host).collect();
    }
    Ok((chunks, nodes > Some(1)))
}

/// How many such chunks are known to share a node.
fn chunks_on_a_node(chunk: &Chunk, place: &str) -> u32 {
    if chunks::is_packed(place) {
        chunk.count.max(1)
    } else {
        1
    }
}

/// The amount of a resource in the chunks that are known to share a node.
pub fn amount_on_a_node(chunk: &Chunk, place: &str, name: &str) -> Option<u64> {
    Some(
        chunk
            .amount(name)?
            .saturating_mul(chunks_on_a_node(chunk, place).into()),
    )
}

pub fn gpus_on_a_node(chunk: &Chunk, place: &str) -> Option<Gpus> {
    let count = amount_on_a_node(chunk, place, "ngpus").filter(|count| *count > 0)?;
    Some(Gpus {
        model: chunk.gpu_model().map(String::from),
        count: count.try_into().ok()?,
    })
}

/// Sets the CPUs of each process, and the memory and the GPUs of each node.
pub fn resize(pbs: &Pbs, chunks: &mut [Chunk], wanted: &Settings, place: &str) -> Result<()> {
    let chunk = only_kind(chunks)?;
    let shares = chunks_on_a_node(chunk, place);
    let is_per_node = wanted.memory_bytes.is_some() || wanted.gpus.is_some();
    if is_per_node && chunk.count > shares && !chunks::is_scattered(place) {
        pbs.runner.ui.warn_later(format!("--memory and --gpus apply to each of the job's {} chunks, and several can share a node", chunk.count));
    }
    if let Some(cpus) = wanted.cpus {
        chunk.set_cpus(cpus);
    }
    if let Some(bytes) = wanted.memory_bytes {
        chunk.set("mem", values::write_size(bytes.div_ceil(shares.into())));
    }
    if let Some(gpus) = &wanted.gpus {
        chunk.set("ngpus", gpus.count.div_ceil(shares));
        if let Some(model) = &gpus.model {
            let (name, spelling) = model_resource(pbs, model)?;
            chunk.set(name, spelling);
        }
    }
    Ok(())
}

/// The site's resource for a model of GPU, and its spelling of the model.
fn model_resource(pbs: &Pbs, model: &str) -> Result<(&'static str, String)> {
    let mut known = Vec::new();
    for vnode in pbs.vnodes()? {
        for name in chunks::MODEL_RESOURCES {
            known.extend(
                vnode
                    .list(&format!("resources_available.{name}"))
                    .map(|own| (name, own.to_string())),
            );
        }
    }
    known
        .iter()
        .find(|(_, own)| own.eq_ignore_ascii_case(model))
        .cloned()
        .ok_or_else(|| {
            Error::unknown(
                "GPU model",
                model,
                known.iter().map(|(_, own)| own.as_str()),
            )
        })
}
