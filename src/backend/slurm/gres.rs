//! Generic resources (GRES), as jobs ask for them and as nodes have them.

use itertools::Itertools;

use crate::model::{Job, gpus::Stock, request::Gpus, units::digits};

/// One entry of a list, such as `gpu:a100:2(IDX:0,3)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gres<'a> {
    pub name: &'a str,
    /// Empty if it names none.
    pub model: &'a str,
    pub count: u32,
    /// The text in brackets after the count.
    pub detail: &'a str,
    /// The entry as `--gres` takes it.
    pub text: &'a str,
}

impl Gres<'_> {
    /// The model and the count, for an entry that is about GPUs.
    pub fn as_gpus(&self) -> Option<Gpus> {
        (self.name == "gpu").then(|| Gpus {
            model: Some(self.model.to_string()).filter(|model| !model.is_empty()),
            count: self.count,
        })
    }
}

/// Reads a node's list or a job's request. Releases write a request as `gpu:2`, `gres:gpu:2`,
/// `gres/gpu:2` or `gres/gpu=2`.
pub fn entries(list: &str) -> Vec<Gres<'_>> {
    let mut depth = 0usize;
    let at_top_level_comma = |c: char| {
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        c == ',' && depth == 0
    };
    super::values::text(list)
        .split(at_top_level_comma)
        .filter(|entry| !entry.is_empty())
        .map(entry)
        .filter(|gres| gres.name != "cpu")
        .collect()
}

fn entry(text: &str) -> Gres<'_> {
    let text = text
        .strip_prefix("gres:")
        .or(text.strip_prefix("gres/"))
        .unwrap_or(text);
    let (text, detail) = text
        .strip_suffix(')')
        .and_then(|text| text.rsplit_once('('))
        .unwrap_or((text, ""));
    let counted = text
        .rsplit_once([':', '='])
        .and_then(|(head, count)| Some((head, digits(count)?)));
    let (head, count) = counted.unwrap_or((text, 1));
    let (name, model) = head.split_once(':').unwrap_or((head, ""));
    Gres {
        name,
        model: super::values::text(model),
        count,
        detail,
        text,
    }
}

pub fn count(list: &str, name: &str) -> u32 {
    entries(list)
        .iter()
        .filter(|gres| gres.name == name)
        .map(|gres| gres.count)
        .fold(0, u32::saturating_add)
}

/// Whether this resource is a share of a GPU.
pub fn is_gpu_share(name: &str) -> bool {
    matches!(name, "shard" | "mps")
}

/// Whether a model is a slice of a device (MIG), such as `a100_3g.20gb`.
pub fn is_slice(model: &str) -> bool {
    let has_digits_around = |(at, _)| {
        model[..at].ends_with(|c: char| c.is_ascii_digit())
            && model[at + 2..].starts_with(|c: char| c.is_ascii_digit())
    };
    model.contains("mig") || model.match_indices("g.").any(has_digits_around)
}

/// A job's requests, each of which is a list.
pub struct Requests<'a> {
    pub per_job: &'a str,
    pub per_node: &'a str,
    pub per_socket: &'a str,
    pub per_task: &'a str,
}

impl<'a> Requests<'a> {
    pub fn entries(&self) -> Vec<Gres<'a>> {
        [self.per_job, self.per_node, self.per_socket, self.per_task]
            .into_iter()
            .flat_map(entries)
            .collect()
    }

    /// Adds what the job's TRES list lacks. That has GPUs, their models and shards only where
    /// accounting records them.
    pub fn complete(&self, job: &mut Job, tasks: Option<u32>) {
        if job.gpus == Some(0) {
            job.gpus = self.gpus(job.node_count, tasks);
        }
        if job.gpu_model.is_empty() {
            for gres in self.entries() {
                if gres.name == "gpu" || is_gpu_share(gres.name) {
                    job.add_gpu_model(gres.model);
                }
            }
        }
        if is_slice(&job.gpu_model) {
            job.details_mut().has_gpu_slices = true;
        }
        let shards = count(self.per_node, "shard").saturating_mul(job.node_count.unwrap_or(1));
        if shards > 0 && job.details().gpu_shards == 0 {
            job.details_mut().gpu_shards = shards;
        }
    }

    /// The GPUs of the whole job. That is unknown for a request by the socket, and for shares of a
    /// GPU.
    pub fn gpus(&self, nodes: Option<u32>, tasks: Option<u32>) -> Option<u32> {
        let [per_job, per_node, per_socket, per_task] =
            [self.per_job, self.per_node, self.per_socket, self.per_task]
                .map(|list| count(list, "gpu"));
        if per_job > 0 {
            Some(per_job)
        } else if per_node > 0 {
            per_node.checked_mul(nodes?)
        } else if per_task > 0 {
            per_task.checked_mul(tasks?)
        } else if per_socket > 0 || self.entries().iter().any(|gres| is_gpu_share(gres.name)) {
            None
        } else {
            Some(0)
        }
    }
}

/// How many of a node's GPUs are shared out as shards or through MPS, and so are closed to a job
/// that wants a whole one.
///
/// Old releases name those GPUs, as in `shard:3(IDX:0-1)`. Newer ones give the use of each, as in
/// `shard:3(2/4,1/4,0/4)`.
pub fn gpus_in_shares(used: &str) -> u32 {
    entries(used)
        .iter()
        .map(shared_gpus)
        .fold(0, u32::saturating_add)
}

fn shared_gpus(gres: &Gres) -> u32 {
    if !is_gpu_share(gres.name) || gres.count == 0 {
        return 0;
    }
    match gres.detail.strip_prefix("IDX:") {
        Some(indices) => crate::model::TaskSet::parse(indices)
            .map_or(1, |set| set.count().try_into().unwrap_or(u32::MAX)),
        None => gres
            .detail
            .split(',')
            .filter(|gpu| !gpu.starts_with("0/"))
            .count() as u32,
    }
}

/// A node's GPUs by model, from its lists of all resources and of those in use. `gpus_used` is the
/// number in use over all models, and so is `shards_used`, which the node's TRES list may have.
pub fn stock(
    all: &str,
    used: &str,
    gpus_used: Option<u32>,
    shards_used: Option<u32>,
) -> Vec<Stock> {
    let (all, used) = (entries(all), entries(used));
    // Where old releases name the shared GPUs, the count is of those GPUs and not of the shards.
    let counts_gpus =
        |gres: &Gres| gres.name == "shard" && gres.count > 0 && gres.detail.starts_with("IDX:");
    let counts_shards = !used.is_empty() && !used.iter().any(counts_gpus);
    let has_one_kind_of_shard = all.iter().filter(|gres| gres.name == "shard").count() == 1;
    let models: Vec<&str> = all
        .iter()
        .filter(|gres| gres.name == "gpu" && gres.count > 0)
        .map(|gres| gres.model)
        .unique()
        .collect();
    let mut stock = Vec::new();
    for model in &models {
        // Shards that name no model are listed with the node's first.
        let is_own = |gres: &&Gres| {
            gres.model == *model
                || (gres.name == "shard" && !models.contains(&gres.model) && *model == models[0])
        };
        let sum = |list: &[Gres], name: &str| {
            list.iter()
                .filter(is_own)
                .filter(|gres| gres.name == name)
                .map(|gres| gres.count)
                .fold(0, u32::saturating_add)
        };
        let shared = used.iter().filter(|it| it.model == *model).map(shared_gpus);
        stock.push(Stock {
            model: (*model).into(),
            are_slices: is_slice(model),
            total: sum(&all, "gpu"),
            used: Some(shared.fold(sum(&used, "gpu"), u32::saturating_add)),
            shards: sum(&all, "shard"),
            shards_used: if counts_shards {
                Some(sum(&used, "shard"))
            } else {
                shards_used.filter(|_| has_one_kind_of_shard)
            },
        });
    }
    // If some of the use names no model, it can be assigned only on a node with one model.
    let assigned = stock.iter().filter_map(|it| it.used);
    if Some(assigned.fold(0, u32::saturating_add)) != gpus_used {
        for own in &mut stock {
            own.used = gpus_used.filter(|_| models.len() == 1);
        }
    }
    stock
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_reads_the_same_in_each_releases_spelling() {
        for text in [
            "gpu:a100:2",
            "gres:gpu:a100:2",
            "gres/gpu:a100:2",
            "cpu=4,gres/gpu:a100=2",
        ] {
            let found = entries(text);
            assert_eq!(
                (found.len(), found[0].name, found[0].model, found[0].count),
                (1, "gpu", "a100", 2),
                "{text}"
            );
        }
        assert_eq!(
            [
                count("gres:gpu", "gpu"),
                count("gres:gpu:1g.5gb", "gpu"),
                count("gres:gpumem:9", "gpu")
            ],
            [1, 1, 0]
        );
    }

    #[test]
    fn a_gpu_with_one_shard_in_use_is_taken() {
        let used = [
            "shard:a:3(IDX:0-1)",
            "shard:a:3(2/4,1/4,0/4)",
            "gpu:a:1(IDX:0),mps:a:0(IDX:N/A)",
            "shard:1",
        ];
        assert_eq!(used.map(gpus_in_shares), [2, 2, 0, 1]);
    }

    #[test]
    fn slices_are_known_by_their_names() {
        assert_eq!(
            ["a100_3g.20gb", "1g.5gb", "a100-mig", "a100", "a100_80g"].map(is_slice),
            [true, true, true, false, false]
        );
    }
}
