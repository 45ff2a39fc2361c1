//! Recognises error messages in the last lines of a log.

use crate::model::{Job, Reason};

/// What kernels, schedulers and common run-times print when a node's memory runs out, in lower case.
const NODE_MEMORY: [&str; 6] = [
    "oom-kill",
    "oom_kill",
    "exceeded memory limit",
    "cannot allocate memory",
    "cannot allocate vector",
    "memory allocation of",
];

/// The same for a GPU's memory.
const GPU_MEMORY: [&str; 4] = [
    "cuda_error_out_of_memory",
    "cudaerrormemoryallocation",
    "cublas_status_alloc_failed",
    "hiperroroutofmemory",
];

/// These mean the node's memory, unless the line names a GPU's run-time.
const ANY_MEMORY: [&str; 3] = ["out of memory", "memoryerror", "std::bad_alloc"];

/// The reason that the last error in these lines reports.
pub fn reason(job: &Job, lines: &[String]) -> Option<Reason> {
    for line in lines.iter().rev().map(|line| line.to_lowercase()) {
        if line.contains("retrying") {
            continue;
        }
        if let Some(reason) = reason_in_line(job, &line) {
            return Some(reason);
        }
        if is_own_exception(&line) {
            break;
        }
    }
    None
}

fn reason_in_line(job: &Job, line: &str) -> Option<Reason> {
    let has_any = |signs: &[&str]| signs.iter().any(|sign| line.contains(sign));
    // JAX and TensorFlow may not say which memory they mean. With GPUs, it is theirs.
    let is_exhausted = job.gpus > Some(0) && has_any(&["resource_exhausted", "resourceexhausted"]);
    if has_any(&NODE_MEMORY) {
        Some(Reason::OutOfMemory)
    } else if has_any(&GPU_MEMORY) {
        Some(Reason::GpuOutOfMemory)
    } else if !has_any(&ANY_MEMORY) {
        Reason::of_disk_error(line)
    } else if is_exhausted || names_a_gpu(line) {
        Some(Reason::GpuOutOfMemory)
    } else {
        Some(Reason::OutOfMemory)
    }
}

/// Paths and names such as `gpu-01` and `cuda3` do not count.
fn names_a_gpu(line: &str) -> bool {
    let is_name = |word: &&str| word.contains(['/', '-']) || word.contains(char::is_numeric);
    line.split([' ', ':'])
        .filter(|word| !is_name(word))
        .flat_map(|word| word.split(|c: char| !c.is_alphabetic()))
        .any(|part| part.starts_with("cuda") || ["gpu", "hip"].contains(&part))
}

/// Whether the line is an exception such as `KeyError: label`. The job then went on after any
/// earlier error. An exception about a child process only passes that earlier error on.
fn is_own_exception(line: &str) -> bool {
    let Some((name, _)) = line.split_once(':') else {
        return false;
    };
    let kind = name
        .strip_suffix("error")
        .or(name.strip_suffix("exception"));
    kind.is_some_and(|kind| {
        !kind.is_empty()
            && !kind.contains(' ')
            && !kind.contains("process")
            && !kind.contains("child")
    })
}

#[test]
fn only_the_last_error_counts_and_a_name_is_no_gpu() {
    let (node, gpu) = (Some(Reason::OutOfMemory), Some(Reason::GpuOutOfMemory));
    for (log, expected) in [
        ("srun: error: gpu-01: task 0: Out Of Memory", &node),
        ("srun: error: cuda3: task 0: Out Of Memory", &node),
        ("/scratch/gpu/run.sh: fork: Cannot allocate memory", &node),
        (
            "MemoryError\nsubprocess.CalledProcessError: exit status 1",
            &node,
        ),
        ("torch.cuda.OutOfMemoryError: Tried to allocate 2 GiB", &gpu),
        (
            "cudaMalloc failed: out of memory\nsrun: error: task 0: exit code 1",
            &gpu,
        ),
        ("HIP out of memory.", &gpu),
        ("CUDA out of memory\nepoch 1 ok\nKeyError: label", &None),
        ("CUDA out of memory, retrying with a smaller batch", &None),
    ] {
        let lines: Vec<String> = log.lines().map(String::from).collect();
        assert_eq!(&reason(&Job::default(), &lines), expected, "{log}");
    }
}
