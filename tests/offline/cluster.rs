//! `nodes`, `queues` and `reservations` on large clusters, on other versions and families, and on broken output.

use serde_json::json;

use crate::support::*;

const BATCH: &str =
    "PartitionName=batch Default=YES MaxTime=1-00:00:00 State=UP TotalCPUs=128 TotalNodes=2\n";

fn slurm_node(name: &str, used: u32, state: &str) -> String {
    let memory = used * 1_024;
    format!(
        "NodeName={name} CPUAlloc={used} CPUTot=64 CPULoad={used}.00 AvailableFeatures=avx2 Gres=(null) \
         RealMemory=262144 AllocMem={memory} Partitions=batch  State={state}\n"
    )
}

fn slurm(nodes: &str) -> Fake {
    let fake = Fake::slurm();
    fake.on("scontrol", "*show nodes").prints(nodes);
    fake.on("scontrol", "*show partitions").prints(BATCH);
    fake.on("scontrol", "*show reservations")
        .prints("No reservations in the system\n");
    fake.on("squeue", "*").prints("");
    fake.on("sinfo", "*").prints("batch\x1fabcd\n");
    fake
}

fn three_nodes() -> String {
    slurm_node("a1", 0, "IDLE")
        + &slurm_node("a2", 60, "MIXED")
        + &slurm_node("b1.example.org", 0, "DOWN*")
}

#[test]
fn ten_thousand_nodes_fold_into_a_row_for_each_kind() {
    let node = |n: u32| match n {
        ..=6_000 => slurm_node(&format!("n{n:05}"), 1 + n % 63, "MIXED"),
        9_991.. => slurm_node(
            &format!("n{n:05}"),
            0,
            "IDLE+DRAIN Reason=fans [root@1700000000]",
        ),
        _ => slurm_node(&format!("n{n:05}"), 0, "IDLE"),
    };
    let fake = slurm(&(1..=10_000).map(node).collect::<String>());
    fake.jobs("nodes").ok().assert_stdout_is(
        "\
NAME            COUNT  STATE    FREE CPUS     FREE MEMORY  QUEUES      LOAD  FEATURES  SINCE             BY    REASON
n[00001-06000]   6000  mixed      1-63/64  193G-255G/256G  batch   1.0-63.0  avx2      -                 -     -
n[06001-09990]   3990  idle         64/64       256G/256G  batch        0.0  avx2      -                 -     -
n[09991-10000]     10  drained       0/64          0/256G  batch        0.0  avx2      2023-11-14 22:13  root  fans
",
    );
    assert_eq!(fake.calls().len(), 3);
    assert_eq!(
        fake.jobs("nodes --csv --no-header").ok().lines().len(),
        10_000
    );
    assert_eq!(
        fake.jobs("nodes --each --no-header").ok().lines().len(),
        10_000
    );
    assert_eq!(
        fake.jobs("nodes -s mixed --sort -cpus_free --no-header")
            .ok()
            .lines()
            .len(),
        63
    );
}

#[test]
fn nodes_are_filtered_by_name_state_and_fit() {
    let fake = slurm(&three_nodes());
    for (filter, names) in [
        ("'A[1-2]'", &["a1", "a2"][..]),
        ("b1 a1.example.org", &["a1", "b1.example.org"]),
        ("-n '?1'", &["a1", "b1.example.org"]),
        ("-s Idle,mix", &["a1", "a2"]),
        ("-s 'DOWN*'", &["b1.example.org"]),
        ("-s maintenance", &[]),
        ("--cpus 4", &["a1", "a2"]),
        ("--cpus 5", &["a1"]),
        ("--memory 197g", &["a1"]),
        ("--gpus 1", &[]),
    ] {
        assert_eq!(
            fake.jobs(format!("nodes --json {filter}"))
                .ok()
                .column("name"),
            names,
            "{filter}"
        );
    }
}

#[test]
fn a_slip_is_named_and_not_an_empty_list() {
    let fake = slurm(&three_nodes());
    for (line, said) in [
        ("nodes -s idel", "'idle'"),
        ("nodes -q bacth", "'batch'"),
        ("nodes a3", "no node 'a3'"),
        ("nodes 'a[1-9999999999]'", "at most"),
        ("nodes --memory 64", "unit"),
        ("queues bacth", "'batch'"),
    ] {
        fake.jobs(line)
            .exits(2)
            .assert_stdout_is("")
            .assert_stderr_has(said);
    }
}

#[test]
fn broken_output_is_never_a_smaller_cluster() {
    let whole = three_nodes();
    slurm(&whole[..whole.len() - 3])
        .jobs("nodes")
        .exits(3)
        .assert_stderr_has("cut off");
    slurm("").jobs("nodes --json").exits(3).assert_stdout_is("");
    let run = slurm(&format!(
        "Welcome to the cluster\n{whole}NodeName=odd CPUTot=many\n"
    ))
    .jobs("nodes --json")
    .ok();
    assert_eq!(
        run.assert_stderr_has("skipped 1 record")
            .column("name")
            .len(),
        3
    );

    let fake = sge(&qhost(&host("h1", "", &[])), "");
    fake.on("qhost", "*").prints("<qhost><host name='h1'>");
    fake.jobs("nodes").exits(3).assert_stderr_has("cut off");
}

#[test]
fn what_is_hidden_or_unanswered_is_unknown_and_not_zero() {
    let fake = slurm("");
    fake.on("scontrol", "*show nodes")
        .fails(1, "slurm_load_node error: Access/permission denied\n");
    fake.jobs("nodes").exits(1).assert_stderr_has("PrivateData");
    fake.on("squeue", "*").fails(
        1,
        "slurm_load_jobs error: Socket timed out on send/recv operation\n",
    );
    let queue = fake.jobs("queues --json").exits(3).record();
    assert_eq!(
        [&queue["cpus"], &queue["cpus_free"], &queue["pending"]],
        [&json!(128), &json!(null), &json!(null)]
    );
}

#[test]
fn a_reason_stays_text() {
    let fake = slurm(&slurm_node(
        "a1",
        0,
        "DOWN Reason==cmd \x1b[2J [root@1700000000]",
    ));
    fake.jobs("nodes").ok().assert_stdout_has(r"=cmd \x1b[2J");
    fake.jobs("nodes --csv").ok().assert_stdout_has(",'=cmd");
}

#[test]
fn a_slurm_reservation_may_have_spaces_in_its_name_and_no_nodes() {
    let fake = slurm(&three_nodes());
    fake.on("scontrol", "*show reservations").prints(
        "ReservationName=summer school StartTime=4000000000 EndTime=4000003600 Nodes=(null) Flags=ANY_NODES \
         Users=(null) Groups=lab Accounts=physics Comment=not Flags=MAINT\n",
    );
    let it = fake.jobs("reservations --json").ok().record();
    assert_eq!(
        json!([
            it["name"],
            it["nodes"],
            it["users"],
            it["accounts"],
            it["maintenance"]
        ]),
        json!(["summer school", [], ["@lab"], ["physics"], false])
    );
    fake.jobs("nodes").ok().assert_stderr_is("");
}

/// A host as Univa prints it, with a load for each core. Each queue is its name, used and total slots, and letters.
fn host(name: &str, resources: &str, queues: &[(&str, u32, u32, &str)]) -> String {
    let values = [
        ("arch_string", "lx-amd64"),
        ("num_proc", "32"),
        ("np_load_avg", "0.25"),
        ("mem_total", "2.0T"),
        ("mem_used", "512.0G"),
    ];
    let values = values
        .map(|(name, value)| format!("<hostvalue name='{name}'>{value}</hostvalue>\n"))
        .concat();
    let queues = queues.iter().map(|(queue, used, slots, letters)| {
        let values = [
            ("slots_used", used.to_string()),
            ("slots", slots.to_string()),
            ("state_string", letters.to_string()),
        ];
        let values = values.map(|(name, value)| {
            format!("<queuevalue qname='{queue}' name='{name}'>{value}</queuevalue>\n")
        });
        format!("<queue name='{queue}'>\n{}</queue>\n", values.concat())
    });
    format!(
        "<host name='{name}'>\n{values}{resources}{}</host>\n",
        queues.collect::<String>()
    )
}

fn qhost(hosts: &str) -> String {
    format!(
        "<?xml version='1.0'?>\n<qhost>\n<host name='global'><hostvalue name='num_proc'>-</hostvalue></host>\n{hosts}</qhost>\n"
    )
}

fn sge(qhost: &str, instances: &str) -> Fake {
    let fake = Fake::sge();
    fake.on("qhost", "*").prints(qhost);
    fake.on("qstat", "*").prints(format!(
        "<job_info><queue_info>{instances}</queue_info><job_info></job_info></job_info>\n"
    ));
    fake.on("qrstat", "*").prints("<qrstat>\n</qrstat>\n");
    fake
}

#[test]
fn every_queue_letter_has_its_state_and_an_unknown_one_is_kept() {
    let cases = [
        (0, "idle", &[""][..]),
        (3, "mixed", &[""]),
        (3, "allocated", &["a", "A", "S", "P"]),
        (0, "drained", &["d", "s", "o", "ad"]),
        (3, "draining", &["d"]),
        (0, "maintenance", &["D", "C"]),
        (0, "down", &["au", "adu", "E", "c"]),
        (0, "unknown", &["Z"]),
    ];
    for (used, state, letters) in cases {
        let hosts = letters
            .iter()
            .enumerate()
            .map(|(n, letters)| host(&format!("h{n}"), "", &[("q", used, 32, letters)]));
        let nodes = sge(&qhost(&hosts.collect::<String>()), "")
            .jobs("nodes --json")
            .ok()
            .json();
        assert_eq!(nodes.as_array().unwrap().len(), letters.len());
        for (node, letters) in nodes.as_array().unwrap().iter().zip(letters) {
            let free = if letters.is_empty() {
                json!(32 - used)
            } else {
                json!((state != "unknown").then_some(0))
            };
            assert_eq!(
                [&node["state"], &node["cpus_free"]],
                [&json!(state), &free],
                "{letters}"
            );
            assert_eq!(node["native_state"].as_str().unwrap_or_default(), *letters);
        }
    }
}

#[test]
fn a_hosts_cores_and_consumables_bound_what_its_queues_offer() {
    let resource = |name, kind, value| {
        format!("<resourcevalue name='{name}' dominance='{kind}'>{value}</resourcevalue>")
    };
    let resources = [
        ("slots", "hc", "4.000000"),
        ("h_vmem", "hc", "100.000G"),
        ("gpu", "hc", "1.000000"),
        ("ib", "hf", "1.000000"),
    ];
    let resources = resources
        .map(|(name, kind, value)| resource(name, kind, value))
        .concat();
    let queues = [("long", 6, 32, ""), ("short", 2, 32, "")];
    let fake = sge(
        &qhost(&(host("h1", "", &queues) + &host("h2", &resources, &queues))),
        "",
    );
    fake.on("qconf", "-se h2")
        .prints("hostname   h2\ncomplex_values   slots=12,h_vmem=1T, \\\n    gpu=4(0 1 2 3)\n");
    fake.jobs(
        "nodes --csv --no-header -c cpus_free,cpus,memory_free,memory,gpus_free,gpus,load,features",
    )
    .ok()
    .assert_stdout_has("24,32,1649267441664,2199023255552,0,0,8")
    .assert_stdout_has("4,12,107374182400,2199023255552,1,4,8")
    .assert_stdout_has("\"lx-amd64,ib\"");
}

#[test]
fn queues_come_from_the_summary_and_their_instances() {
    let instance = |host, rest| {
        format!(
            "<Queue-List><name>long@{host}</name><slots_used>2</slots_used><slots_total>8</slots_total>{rest}</Queue-List>"
        )
    };
    let instances = instance(
        "h1.example.org",
        "<slots_resv>1</slots_resv><resource name=\"h_rt\">3:00:00:00</resource>",
    ) + &instance(
        "h2.example.org",
        "<state>E</state><message>job 7 failed here</message>",
    );
    let fake = sge(&qhost(""), &instances);
    let summary = |name, total, available, broken| {
        format!(
            "<cluster_queue_summary><name>{name}</name><available>{available}</available><total>{total}</total>\
             <manual_intervention>{broken}</manual_intervention></cluster_queue_summary>"
        )
    };
    let summaries = [
        summary("long", 16, 6, 8),
        summary("empty", 0, 0, 0),
        summary("off", 40, 0, 40),
    ]
    .concat();
    fake.on("qstat", "*-g c*")
        .prints(format!("<job_info>{summaries}</job_info>\n"));
    fake.write(".sge_request", "# -q off\r\n-cwd -q long\r\n");
    let queues = fake
        .jobs("queues --csv --no-header -c name,default,state,time_limit,node_count,cpus_free,cpus")
        .ok();
    assert_eq!(
        queues.lines(),
        [
            "long,true,up,259200,2,5,16",
            "empty,false,down,,0,0,0",
            "off,false,down,,,0,40"
        ]
    );
    assert_eq!(
        fake.jobs("nodes h2 --json").ok().record()["reason"],
        "job 7 failed here"
    );
}

#[test]
fn one_silent_scheduler_leaves_the_nodes_of_the_other() {
    let fake = slurm(&three_nodes()).with_sge();
    fake.on("qhost", "*")
        .fails(1, "error: unable to send message to qmaster\n");
    let run = fake.jobs("nodes --json").exits(3);
    assert_eq!(
        run.assert_stderr_has("sge_qmaster").column("scheduler"),
        ["slurm"; 3]
    );
}
