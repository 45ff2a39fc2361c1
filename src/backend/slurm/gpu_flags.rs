//! sbatch's options for `--gpus N`. Only the count changes: a model and other resources in the
//! script are kept.

use itertools::Itertools;

use super::{gres, script};
use crate::{
    error::{Error, Result},
    model::units::digits,
};

/// The options for `count` GPUs on each node. `given` has the script's directives and the like, and
/// `resource` is the site's name for GPUs, which may carry a model, as in `gpu:a100`.
pub fn options(given: &[String], resource: Option<&str>, count: u32) -> Result<Vec<String>> {
    let (name, own_model) = resource.map_or(("gpu", ""), |resource| {
        resource.split_once(':').unwrap_or((resource, ""))
    });
    let list =
        script::option(given, "--gres", "--gres").filter(|list| !list.eq_ignore_ascii_case("none"));
    let (gpus, others): (Vec<_>, Vec<_>) = gres::entries(list.unwrap_or_default())
        .into_iter()
        .partition(|gres| gres.name == name);
    let option = |short, long| script::option(given, short, long).filter(|_| name == "gpu");
    let in_all = option("-G", "--gpus");
    let per_node = option("--gpus-per-node", "--gpus-per-node");
    let per_task = option("--gpus-per-task", "--gpus-per-task");
    let models: Vec<&str> = [in_all, per_node, per_task]
        .into_iter()
        .flatten()
        .flat_map(|list| list.split(','))
        .filter_map(|text| Some(text.rsplit_once(':')?.0))
        .chain(
            gpus.iter()
                .map(|gres| gres.model)
                .filter(|model| !model.is_empty()),
        )
        .unique()
        .collect();
    let model = match (own_model, &models[..]) {
        ("", []) => String::new(),
        ("", [model]) => format!("{model}:"),
        ("", _) => {
            let message = format!(
                "the script asks for GPUs of the models {}",
                models.join(" and ")
            );
            return Err(Error::usage(message).hint(
                "change their numbers in the script, or choose one model with \
                 --gpu-resource gpu:MODEL",
            ));
        }
        (model, _) => format!("{model}:"),
    };

    let number = |short, long| {
        script::option(given, short, long).and_then(|text| digits::<u32>(text.split('-').next()?))
    };
    let nodes = number("-N", "--nodes");
    let tasks = number("-n", "--ntasks");
    let mut options = Vec::new();
    if in_all.is_some() {
        let total = count.saturating_mul(nodes.unwrap_or(1));
        options.push(format!("--gpus={model}{total}"));
    }
    if per_node.is_some() {
        options.push(format!("--gpus-per-node={model}{count}"));
    }
    let tasks_per_node = number("--ntasks-per-node", "--ntasks-per-node")
        .unwrap_or(tasks.unwrap_or(1) / nodes.unwrap_or(1).max(1))
        .max(1);
    if per_task.is_some() && count.is_multiple_of(tasks_per_node) {
        options.push(format!("--gpus-per-task={model}{}", count / tasks_per_node));
    }
    // `--gres` counts per node. With `--gpus` and many tasks, it could limit the job to too few
    // nodes, so it is left out.
    let is_gres_needless =
        per_node.is_some() || (in_all.is_some() && nodes.is_none() && tasks > Some(1));
    if !is_gres_needless || !gpus.is_empty() {
        let kept: String = others
            .iter()
            .map(|gres| format!(",{}", gres.text))
            .collect();
        options.push(format!("--gres={name}:{model}{count}{kept}"));
    }
    Ok(options)
}

#[test]
fn only_the_count_of_gpus_changes() {
    for (given, expected) in [
        ("", "--gres=gpu:2"),
        (
            "--gres=gpu:a100:1,lscratch:200",
            "--gres=gpu:a100:2,lscratch:200",
        ),
        ("--gres lscratch:2G", "--gres=gpu:2,lscratch:2G"),
        ("--gpus=4", "--gpus=2 --gres=gpu:2"),
        ("-N 3 -G a100:12", "--gpus=a100:6 --gres=gpu:a100:2"),
        ("-n 64 --gpus=4", "--gpus=2"),
        (
            "--gpus-per-node=v100:1 --gres=lscratch:9",
            "--gpus-per-node=v100:2",
        ),
        (
            "-n 2 --gpus-per-task=a100:4",
            "--gpus-per-task=a100:1 --gres=gpu:a100:2",
        ),
    ] {
        let given: Vec<String> = given.split_whitespace().map(String::from).collect();
        assert_eq!(options(&given, None, 2).unwrap().join(" "), expected);
    }
    assert!(options(&["--gres=gpu:a:1,gpu:b:1".into()], None, 2).is_err());
}
