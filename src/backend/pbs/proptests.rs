//! Seeded property tests of the readers of PBS's output and scripts.

use proptest::prelude::*;

use super::{
    caps, clean::clean, details, dialect::DIALECT, job, nodes, options, record::Record, values,
};
use crate::model::proptests::{damaged, seeded};

fn samples() -> Vec<String> {
    let samples = [
        "Job Id: 7[3].head\n    Job_Owner = amy@a\n    job_state = F\n    ctime = Sat Dec 26 21:38:11 2026\n    \
         exec_host = n1/0*2+n2/1\n    stime = Sat Dec 26 21:38:12 2026\n    Exit_status = 271\n    substate = 93\n    \
         Resource_List.select = 2:ncpus=2:ngpus=1:gpu_model=a\n    resources_used.walltime = 00:01:00\n    \
         Variable_List = PBS_O_WORKDIR=/w\\,x,JOBS_AFTER=s3_1/2,A=b\n\n",
        "Job Id: 8[].head\n    job_state = B\n    depend = afterok:1.head@head:2[].head\n    max_run_subjobs = 2\n    \
         array_indices_submitted = 1-9:2\n    array_state_count = Queued:3 Running:2\n    \
         comment = Not Running: would exceed user amy's limit on resource ncpus in queue a\n\n",
        "n1[0]\n     state = offline,job-busy\n     resources_available.host = n1\n     resources_available.ncpus = 8\n     \
         resources_available.mem = 8gb\n     resources_assigned.ncpus = 2\n     max_run_res.mem = [u:amy=4gb]\n\n",
        "#PBS -l select=2:ncpus=4:mpiprocs=2:mem=1gb,place=pack -J 1-9:2%2 -hV -W depend=afterok:1,afterany:2[].a\n",
        "#PBS -l nodes=2:ppn=3,mem=3gb,walltime=1:30 -o a:b/^array_index^ -v A=1,B\n",
    ];
    samples.map(String::from).into()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_text_makes_a_reader_panic(text in damaged(samples())) {
        let directives = (DIALECT.read)(&text);
        prop_assert!(directives.settings.cpus != Some(0) && directives.options.nodes != Some(0));
        let text = clean(text.as_bytes());
        for record in Record::all(&text, "Job Id: ") {
            if let Some((job, _)) = job::read(&record, 0) {
                prop_assert_eq!(job.ended, ["F", "X", "M"].contains(&job.native_state.as_str()));
            }
            details::usage(&record);
        }
        let vnodes: Vec<Record> = Record::all(&text, "").collect();
        for node in nodes::of_vnodes(&vnodes, &Record::default(), &vnodes) {
            prop_assert!(node.memory_free_bytes <= node.memory_bytes);
        }
        vnodes.iter().for_each(|record| drop(caps::read(record, None)));
    }

    #[test]
    fn no_value_of_a_variable_survives(value in "[ -~^\t\u{80}-\u{2ff}]{0,12}") {
        let escaped = value.replace('\\', "\\\\").replace(',', "\\,");
        let mut bytes = b"Job Id: 1.a\n    Variable_List = PBS_O_WORKDIR=/w,A=".to_vec();
        for byte in escaped.bytes() {
            if byte < 128 { bytes.push(byte) } else { bytes.extend([b'^', byte.wrapping_add(64)]) }
        }
        bytes.extend(b"secret,PBS_O_HOST=a\n    project = p\n\n");
        prop_assert_eq!(clean(&bytes), "Job Id: 1.a\n    Variable_List = PBS_O_WORKDIR=/w\n    project = p\n\n");
    }

    #[test]
    fn sizes_and_durations_read_back(number in 0..1u64 << 31) {
        prop_assert_eq!(values::size(&values::write_size(number << 10)), Some(number << 10));
        prop_assert_eq!(values::seconds(&values::duration(number)), Some(number));
    }

    #[test]
    fn a_directive_reads_back(value in "[ -~]{1,12}") {
        let option = options::QsubOption::new('A', value);
        prop_assert_eq!(options::parse(&options::directive_words(&option.directive())).0, [option]);
    }
}
