//! Ways of counting memory and GPUs that the test cluster's Grid Engine does not have.

use serde_json::{Value, json};

use crate::support::{Family::*, *};

const GIB: u64 = 1 << 30;

/// One key of an ended job of 4 slots with these requests.
fn read(fake: &Fake, requests: &str, key: &str) -> Value {
    fake.accounting(SonOf, &[&format!("slots=4 category='-l {requests}'")]);
    fake.jobs("ls 41 --json").ok().record()[key].clone()
}

fn site(complexes: &[&str]) -> Fake {
    let fake = Fake::idle_sge();
    fake.complexes(complexes)
        .on("qhost", "*")
        .prints("<qhost></qhost>\n");
    fake.on("qsub", "*").prints("41\n");
    fake
}

/// The requests that `submit` sends.
fn sent(fake: &Fake, flags: &str) -> Vec<String> {
    fake.jobs(format!("submit --no-checks --pe smp {flags} --wrap true"))
        .ok();
    let call = fake.calls_to("qsub").pop().unwrap();
    call.windows(2)
        .filter(|pair| pair[0] == "-l")
        .map(|pair| pair[1].clone())
        .collect()
}

#[test]
fn memory_is_found_by_its_type_under_any_name() {
    for name in ["ram_free", "rmem", "tmem", "mem_per_core", "mres", "zorg"] {
        let fake = site(&[
            &format!("{name} x MEMORY <= YES YES 0 0"),
            "scratch scr MEMORY <= YES YES 0 0",
        ]);
        assert_eq!(
            read(&fake, &format!("scratch=90G,{name}=2G"), "memory_bytes"),
            8 * GIB,
            "{name}"
        );
        assert_eq!(sent(&fake, "--cpus 4 --memory 8G"), [format!("{name}=2G")]);
    }
}

#[test]
fn disk_space_and_a_gpus_memory_are_not_memory() {
    for name in ["disk", "tmpfs", "tscratch", "gpu_mem", "h_fsize"] {
        let fake = site(&[&format!("{name} x MEMORY <= YES YES 0 0")]);
        assert_eq!(
            read(&fake, &format!("{name}=2G"), "memory_bytes"),
            Value::Null,
            "{name}"
        );
        assert_eq!(sent(&fake, "--memory 8G"), ["h_vmem=8G"]);
    }
}

#[test]
fn between_two_unclear_sizes_the_configuration_decides() {
    let fake = site(&[
        "alpha a MEMORY <= YES YES 0 0",
        "beta b MEMORY <= YES JOB 0 0",
    ]);
    fake.on("qconf", "-sconf")
        .prints("reporting_params accounting=true\n");
    assert_eq!(read(&fake, "alpha=1G,beta=2G", "memory_bytes"), Value::Null);
    fake.jobs("doctor")
        .assert_stdout_has("whether these are memory: alpha, beta");
    fake.write("site.toml", "[sge]\nmemory = ['beta', 'h_vmem']\n");
    let fake = fake.with_env("JOBS_CONFIG", "site.toml");
    assert_eq!(read(&fake, "alpha=1G,beta=2G", "memory_bytes"), 2 * GIB);
    assert_eq!(
        sent(&fake, "--cpus 4 --memory 8G"),
        ["beta=8G", "h_vmem=2G"]
    );
    let fake = fake.with_env("JOBS_MEMORY_RESOURCE", "alpha");
    assert_eq!(read(&fake, "alpha=1G,beta=2G", "memory_bytes"), 4 * GIB);
    assert_eq!(
        sent(&fake, "--memory 8G --memory-resource beta"),
        ["beta=8G"]
    );
}

#[test]
fn every_resource_that_the_site_needs_is_sent() {
    let fake = site(&[
        "tmem tmem MEMORY <= FORCED YES 0 0",
        "h_vmem h_vmem MEMORY <= FORCED NO 0 0",
    ]);
    assert_eq!(
        sent(&fake, "--cpus 2 --memory 8G"),
        ["tmem=4G", "h_vmem=4G"]
    );
    let fake = site(&[
        "mres mres MEMORY <= YES JOB 0 0",
        "h_data h_data MEMORY <= YES NO 0 0",
    ]);
    fake.common_file("sge_request", "-l h_data=1G,h_vmem=1G\n");
    assert_eq!(
        sent(&fake, "--cpus 2 --memory 8G"),
        ["mres=8G", "h_vmem=4G", "h_data=4G"]
    );
}

#[test]
fn a_resource_for_each_host_counts_once_on_one_host() {
    let fake = site(&[
        "h_vmem h_vmem MEMORY <= YES HOST 0 0",
        "gpu gpu RSMAP <= YES HOST 0 0",
    ]);
    assert_eq!(read(&fake, "h_vmem=6G", "memory_bytes"), 6 * GIB);
    assert_eq!(read(&fake, "gpu=2", "gpus"), 2);
    assert_eq!(
        sent(&fake, "--cpus 6 --gpus 1 --memory 6G"),
        ["h_vmem=6G", "gpu=1"]
    );
}

#[test]
fn gpus_are_a_count_or_unknown_but_never_a_wrong_zero() {
    for (complex, request, expected) in [
        ("cuda cuda INT <= YES JOB 0 0", "cuda=1", json!(1)),
        (
            "NVIDIA_GPUS ng RSMAP <= YES HOST 0 0",
            "NVIDIA_GPUS=2",
            json!(2),
        ),
        ("gpus gpus DOUBLE <= YES YES 0 0", "gpus=0.25", json!(1)),
        ("gpu gpu BOOL == YES NO 0 0", "gpu=true", Value::Null),
        ("gpu gpu BOOL == YES NO 0 0", "gpu=false", json!(0)),
        ("gpu_c gc DOUBLE <= YES NO 0 0", "gpu_c=7.0", Value::Null),
        ("rt_F rt_F INT <= YES YES 0 0", "rt_F=1", Value::Null),
        ("cuda cuda INT <= YES JOB 0 0", "h_rt=60", json!(0)),
    ] {
        assert_eq!(
            read(&site(&[complex]), request, "gpus"),
            expected,
            "{request}"
        );
    }
    let fake = site(&[]);
    fake.accounting(SonOf, &["qname=gpu.q"])
        .jobs("ls 41 --json")
        .ok()
        .assert_fields(json!({"gpus": null}));
}

#[test]
fn a_share_of_a_device_for_each_slot_comes_to_a_whole_one_or_is_refused() {
    let fake = site(&["gpu gpu RSMAP <= YES YES 0 0"]);
    let share: f64 = sent(&fake, "--cpus 6 --gpus 1")[0]
        .trim_start_matches("gpu=")
        .parse()
        .unwrap();
    assert_eq!(share * 6.0, 1.0);
    fake.jobs("submit --no-checks --pe smp --cpus 49 --gpus 1 --wrap true")
        .exits(2)
        .assert_stderr_has("each CPU");
}

#[test]
fn a_flag_for_gpus_takes_no_count() {
    let fake = site(&["gpu gpu BOOL == YES NO 0 0"]);
    assert_eq!(sent(&fake, "--cpus 4 --gpus 1"), ["gpu=true"]);
    fake.jobs("submit --no-checks --gpus 2 --wrap true")
        .exits(2)
        .assert_stderr_has("true or false");
}

#[test]
fn without_the_sites_table_a_parallel_jobs_totals_are_unknown() {
    let fake = Fake::idle_sge();
    std::fs::remove_file(fake.bin().join("qconf")).unwrap();
    assert_eq!(read(&fake, "h_vmem=2G", "memory_bytes"), Value::Null);
    assert_eq!(read(&fake, "gpu=1", "gpus"), Value::Null);
}
