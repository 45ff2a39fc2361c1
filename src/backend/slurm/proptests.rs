//! Seeded property tests of the readers of Slurm's output.

use proptest::{array::uniform3, collection::vec, prelude::*};

use super::{node, paths, reason, sacct, squeue, steps, table, values};
use crate::model::{
    Job, JobId, Part, TaskSet,
    proptests::{damaged, seeded},
};

pub fn samples() -> Vec<String> {
    let rows = [
        "9|7_[3-9:2%2]|PD|QOSMaxCpuPerNode|afterok:5_*(failed)?after:6+2|amy|a|p|q|*w||cpu=2,mem=1G,node=1,gres/gpu=1|\
         1-02:00:00|0:00|1800000000|N/A|N/A|0|10|main|/w|N/A|gres:gpu:a:2|N/A|cpu=2,gres/gpu=1|2|1G|%4j-%a.%x|",
        "9|8+1|F|None|(null)|amy|a|p|q|*w|n[1-2]|cpu=2|UNLIMITED|1:40|1800000000|1800000001|1800000002|256|10|m|/w|||||1|0|fit|",
        "9|7_[3-9%2]|CANCELLED by 4|0:9|0:0|amy|a|p|q|*w|n1||cpu=2,node=1|2Gn|60|100|1800000000|1800000001|None|1|m|/w|fit|",
        "9.0|fit|FAILED|1:0|n1|1800000000|100|04:11.250|JS1:H4sI|4|00:00:01|2G|3G|cpu=00:01:00,fs/disk=9,gres/gpuutil=50|fs/disk=7|",
        "NodeName=n1 CPUAlloc=2 CPUTot=8 CPULoad=1.5 Gres=gpu:a:4(S:0,1) GresUsed=gpu:a:2(IDX:0,3) RealMemory=1024 \
         AllocMem=1 State=MIXED*+DRAIN Partitions=a,b Reason=fan [root@1700000000] Comment=a",
    ];
    let mut samples = rows
        .map(|row| format!("Welcome\n{row}\n{row}\n").replace('|', "\x1fabcd"))
        .to_vec();
    samples.push("#SBATCH -N 2 -n8 --ntasks-per-node=4 -c 2 -t 1-2:30 -G a:4 --mem-per-gpu 2G -a 0-9%2 -d afterok:3_1".into());
    samples
}

/// Gives the text to every reader.
pub fn read_as_anything(text: &str) {
    let directives = (super::dialect::DIALECT.read)(text);
    assert!(directives.settings.cpus != Some(0) && directives.options.nodes != Some(0));
    let listed = table::rows(text).flatten().filter_map(squeue::job);
    for job in listed.chain(table::rows(text).flatten().filter_map(sacct::job)) {
        assert!(job.count() > 0);
        paths::expand(&job.name, &job, Some(1));
    }
    let steps: Vec<_> = table::rows(text)
        .flatten()
        .map(steps::recorded_step)
        .collect();
    assert!(
        steps::total(&steps, Some(2))
            .cpu_seconds
            .is_none_or(f64::is_finite)
    );
    reason::apply(&mut Job::default(), text, text, None);
    assert!(
        text.lines()
            .filter_map(node::read)
            .all(|node| node.cpus_free <= node.cpus)
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_output_causes_a_panic(texts in vec(damaged(samples()), 4)) {
        for text in &texts { read_as_anything(text); }
    }

    #[test]
    fn rows_read_back_whatever_their_fields_hold_and_a_cut_is_noticed(
        texts in vec(uniform3("[a-c|é\n\r\x1f ]{0,6}"), 1..5),
        cut: usize,
    ) {
        let rows: Vec<[&str; 4]> = texts.iter().map(|[a, b, c]| ["12", a, b, c]).collect();
        let output: String = rows.iter().map(|row| row.join("\x1fwxyz") + "\x1fwxyz\n").collect();
        prop_assert_eq!(table::rows(&output).collect::<Result<Vec<_>, _>>(), Ok(rows.clone()));

        let start = String::from_utf8_lossy(&output.as_bytes()[..cut % output.len()]);
        let whole: Vec<[&str; 4]> = table::rows(&start).flatten().collect();
        prop_assert!(rows.starts_with(&whole));
        let fields = start.matches("\x1fwxyz").count();
        let is_between_rows = fields.is_multiple_of(4) && (start.is_empty() || start.trim_end_matches('\n').ends_with("wxyz"));
        prop_assert_eq!(table::rows::<4>(&start).all(|row| row.is_ok()), is_between_rows);
    }

    #[test]
    fn an_id_in_slurms_form_reads_back(number in 1..=u64::from(u32::MAX), tasks in vec(0..40u32, 1..30)) {
        let tasks: TaskSet = tasks.into_iter().collect();
        prop_assert_eq!(values::id(&format!("{number}_[{tasks}%4]")), Some(JobId::new(number, Part::Tasks(tasks))));
    }
}
