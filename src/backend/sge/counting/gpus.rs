//! Which resources count GPUs. Grid Engine has no GPU type, so they are found by name or from the
//! configuration.

use super::{Counting, has_any, words};
use crate::{
    backend::sge::{
        complex::{Complex, Kind},
        values::Requests,
    },
    model::Job,
};

/// Names for GPUs of any model.
const GENERAL: [&str; 13] = [
    "gpu",
    "gpus",
    "ngpus",
    "ngpu",
    "gpu_card",
    "num_gpu",
    "num_gpus",
    "gpu_count",
    "gpu_cards",
    "cuda",
    "nvidia_gpus",
    "nvidia_gpu",
    "nvgpu",
];
const MAKES: [&str; 5] = ["gpu", "cuda", "nvidia", "tesla", "geforce"];
const MODELS: [&str; 14] = [
    "k20", "k40", "k80", "p100", "v100", "a30", "a40", "a100", "h100", "h200", "l40", "l40s",
    "rtx", "gtx",
];
/// Parts of the names of resources that describe a GPU or count a share of one.
const PROPERTIES: [&str; 15] = [
    "mem", "ram", "util", "load", "temp", "arch", "vers", "driver", "cap", "core", "hour", "mps",
    "shar", "lic", "excl",
];

/// The names of the text resources that select the model of a GPU.
pub const MODEL_RESOURCES: [&str; 6] = [
    "gpu_type",
    "gpu_model",
    "gputype",
    "gpu_name",
    "cuda_name",
    "gpu_arch",
];

pub fn is_general_gpu_name(name: &str) -> bool {
    GENERAL.contains(&name)
}

/// Whether the name of a resource, a queue or a parallel environment suggests GPUs.
pub fn is_gpu_name(name: &str) -> bool {
    let is_model = |word: &String| MODELS.contains(&word.as_str()) || word.starts_with("rtx");
    has_any(name, &MAKES) || words(name).iter().any(is_model)
}

/// The model in the name of a counter: `gpu_a100` counts `a100`, and `gpu_slots` names no model.
pub fn model_counted_by(name: &str) -> Option<String> {
    let mut words = words(name);
    words.retain(|word| !MAKES.contains(&word.as_str()) && !is_general_gpu_name(word));
    let is_model = |word: &String| {
        MODELS.contains(&word.as_str())
            || (word.contains(char::is_numeric) && word.contains(char::is_alphabetic))
    };
    words.iter().any(is_model).then(|| words.join("_"))
}

/// The position of the resource in `GENERAL`.
fn generality(complex: &Complex) -> Option<usize> {
    GENERAL
        .iter()
        .position(|name| complex.name.eq_ignore_ascii_case(name))
}

fn is_a_count(complex: &Complex) -> bool {
    matches!(complex.kind, Kind::Number | Kind::Devices) && complex.is_consumable()
}

/// The resources whose amount is a number of GPUs, the most general first.
pub fn counters(counting: &Counting) -> Vec<Complex> {
    let counts_gpus =
        |it: &&Complex| is_a_count(it) && is_gpu_name(&it.name) && !has_any(&it.name, &PROPERTIES);
    let mut found: Vec<Complex> = counting
        .complexes
        .iter()
        .filter(counts_gpus)
        .cloned()
        .collect();
    found.sort_by_key(|complex| generality(complex).unwrap_or(GENERAL.len()));
    if let Some(name) = &counting.named_gpus {
        let named = counting.get_or_assume(name, Kind::Number).into_owned();
        found.retain(|complex| complex.name != named.name);
        found.insert(0, named);
    }
    let unlisted = GENERAL.iter().filter(|name| counting.get(name).is_none());
    found.extend(unlisted.map(|name| Complex::assumed(name, Kind::Number)));
    found
}

impl Counting {
    /// Whether the resource counts all GPUs, and not only those of one model.
    pub fn counts_all_gpus(&self, complex: &Complex) -> bool {
        generality(complex).is_some()
            || self
                .named_gpus
                .as_deref()
                .is_some_and(|name| complex.is_called(name))
    }

    pub fn counts_gpus(&self, name: &str) -> bool {
        self.gpus.iter().any(|complex| complex.name == name)
    }

    /// The counters that are in the site's table.
    pub fn defined_gpus(&self) -> impl Iterator<Item = &Complex> {
        self.gpus
            .iter()
            .filter(|complex| self.get(&complex.name).is_some())
    }

    /// Adds up GPUs, given the amount of each resource. A general counter such as `gpu=2` is used
    /// alone. Without one, the models are added: `a100=1,v100=1` gives 2.
    pub fn sum_gpus(&self, amount: impl Fn(&Complex) -> Option<f64>) -> Option<f64> {
        let mut general = None;
        let mut of_models = None;
        for complex in &self.gpus {
            let Some(amount) = amount(complex) else {
                continue;
            };
            if !self.counts_all_gpus(complex) {
                of_models = Some(of_models.unwrap_or(0.0) + amount);
            } else if general.is_none_or(|count| count == 0.0) {
                general = Some(amount);
            }
        }
        general
            .filter(|count| *count > 0.0)
            .or(of_models)
            .or(general)
    }

    /// Whether a request for this resource may give a job an unknown number of GPUs. Examples are a
    /// flag, a model name, and a site's own unit for a part of a node.
    pub fn may_hide_gpus(&self, name: &str) -> bool {
        if self.counts_gpus(name) {
            return false;
        }
        let may_be_a_bundle = |complex: &Complex| {
            is_a_count(complex)
                && complex.name != "slots"
                && !has_any(name, &["lic"])
                && (complex.kind == Kind::Devices && self.named_gpus.is_none()
                    || self.defined_gpus().next().is_none())
        };
        is_gpu_name(name) || self.get(name).is_some_and(may_be_a_bundle)
    }

    /// Where no resource counts GPUs, a slot of a queue or a parallel environment such as `gpu.q`
    /// may stand for one.
    pub fn may_be_gpu_slots(&self, name: &str) -> bool {
        is_gpu_name(name) && self.defined_gpus().next().is_none()
    }

    /// Sets the models that the job requests by their counters, or else by name. A pattern such as
    /// `a100|v100` does not say which one it gets.
    pub fn assign_gpu_models(&self, requests: &Requests, job: &mut Job) {
        if job.gpus == Some(0) {
            return;
        }
        for complex in self.defined_gpus() {
            let amount = requests
                .get(&complex.name)
                .and_then(|it| complex.amount(it));
            if amount > Some(0.0)
                && let Some(model) = model_counted_by(&complex.name)
            {
                job.add_gpu_model(&model);
            }
        }
        if job.gpu_model.is_empty()
            && let Some(model) = MODEL_RESOURCES.iter().find_map(|name| requests.get(name))
            && !model.contains(['*', '?', '[', '|', '&', '!'])
        {
            job.add_gpu_model(model);
        }
    }

    /// The job's number of GPUs, or `None` if it may have GPUs that no request counts.
    pub fn gpus_of(&self, requests: &Requests, job: &Job) -> Option<u32> {
        let is_off = |value: &str| value.eq_ignore_ascii_case("false") || value.parse() == Ok(0.0);
        for complex in &self.gpus {
            match requests.get(&complex.name) {
                Some(value) if is_off(value) => {}
                Some(value)
                    if !is_a_count(complex) || self.total(complex, value, job).is_none() =>
                {
                    return None;
                }
                _ => {}
            }
        }
        let count = self.sum_gpus(|complex| self.total(complex, requests.get(&complex.name)?, job));
        if let Some(count) = count.filter(|count| *count > 0.0) {
            // Round up: 3 slots with 0.333333 each are one GPU, and so is half a GPU.
            return Some(((count - 0.01).ceil() as u32).max(1));
        }
        let has_default =
            |it: &Complex| it.default_request().is_some() && requests.get(&it.name).is_none();
        let is_uncertain = requests
            .0
            .iter()
            .any(|(name, value)| !is_off(value) && self.may_hide_gpus(name))
            || self.may_be_gpu_slots(&job.queue)
            || (self.gpus.iter().any(has_default) && !job.state.is_placed());
        (!is_uncertain).then_some(0)
    }
}
