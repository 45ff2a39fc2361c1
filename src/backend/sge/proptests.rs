//! Seeded property tests of the readers of Grid Engine's output and files.

use proptest::{collection::vec, prelude::*, sample::select};

use super::{
    attempts, complex, counting::Counting, details, ending, paths, qacct, qstat, record, values,
    xml::Element,
};
use crate::model::{
    Job,
    proptests::{damaged, seeded},
    time::timestamp,
};

fn line(number: u64, time: i64, category: &str, more: &str) -> String {
    let counters = "0:".repeat(14);
    format!(
        "a.q:n1:lab:amy:fit:{number}:sge:0:{time}:{time}:{time}:100:137:60:1:1:2048.000000:{counters}NONE:lab:smp:4:3:\
         2.5:0.1:0.1:{category}:0.0:NONE:4096.0:0:0{more}"
    )
}

pub fn samples() -> Vec<String> {
    let row = "<job_list state=\"running\"><JB_job_number>7</JB_job_number><JB_name>~a/$JOB_ID%lt;&amp;</JB_name>\
        <state>hr</state><JAT_start_time>2021-03-04T09:15:02</JAT_start_time><slots>2</slots><tasks>1-9:2</tasks>\
        <hard_request name=\"h_vmem\">2G</hard_request><hard_request name='h_rt'>1::</hard_request></job_list>";
    let queue = |host| format!("<Queue-List><name>a.q@{host}</name>{row}</Queue-List>");
    let others = [
        "#$ -pe smp 4-8 -l h_vmem=2G,gpu=0.5,h_rt=1:0:0 -t 1-9:2 -o :$HOME/$JOB_ID -m bea -v A=1 -hold_jid a,3",
        "<detailed_job_info><djob_info><><JB_type>128</JB_type><JB_ja_structure><r><RN_min>1</RN_min><RN_max>9</RN_max>\
         <RN_step>2</RN_step></r></JB_ja_structure><JB_ja_tasks><JATASK: 1.><JAT_task_number>1</JAT_task_number>\
         <JAT_scaled_usage_list><s><UA_name>cpu</UA_name><UA_value>1.5</UA_value></s></JAT_scaled_usage_list>\
         </JATASK: 1.></JB_ja_tasks></></djob_info></detailed_job_info>",
        "=====\nqname a.q\njobnumber 7\nstart_time 03/04/2021 09:15:02.118\nend_time Thu Mar  4 09:16:02 2021\n\
         failed 37 : x\nexit_status 137 (Killed)\nru_wallclock 43s\ncpu 1.5s\nru_maxrss 7.0KB\nmaxvmem 5.8MB\n",
        r#"{"job_number":7,"task_number":1,"owner":"amy","start_time":1730532913429415,"failed":0,"exit_status":1,"slots":2}"#,
        "03/04/2021 09:15:02 [0:77]: error: can't open output file \"/a\": No such file",
    ];
    let built = [
        format!(
            "<job_info><queue_info>{}{}</queue_info></job_info>",
            queue("n1"),
            queue("n2")
        ),
        line(7, 1_614_849_300, "-l h_rt=60,h_vmem=1G", ""),
        line(
            7,
            1_614_849_300_000,
            "-l gpu=1",
            ":NONE:bob@login:9:9:login:/w:qsub -v A=1 x:60",
        ),
    ];
    others.map(String::from).into_iter().chain(built).collect()
}

/// Gives the text to every reader.
pub fn read_as_anything(text: &str) {
    let directives = (super::dialect::DIALECT.read)(text);
    assert!(directives.settings.cpus != Some(0) && directives.options.nodes != Some(0));
    let counting = Counting {
        complexes: complex::parse(text),
        ..Counting::default()
    };
    if let Some(root) = Element::parse(text, &["job_info", "detailed_job_info"]) {
        for job in qstat::read(&root, &counting, 1_800_000_000).0 {
            assert!(job.count() > 0);
            paths::expand(&job.name, &job, "/h", |_| None);
        }
        for record in root.items("djob_info") {
            details::fill(&mut Job::default(), record, &counting, 0);
        }
    }
    let records = text
        .lines()
        .filter_map(record::parse)
        .map(|(record, _)| record);
    let records: Vec<_> = records.chain(qacct::parse(text).0).collect();
    let context = ending::Context {
        counting: &counting,
        queues: &Default::default(),
        full: true,
    };
    for attempts in attempts::group(&records, &[]) {
        assert!(ending::job(&attempts, context).is_none_or(|ended| ended.job.ended));
    }
    super::error_state::error_reason(text);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_output_causes_a_panic(texts in vec(damaged(samples()), 4)) {
        for text in &texts {
            read_as_anything(text);
        }
    }

    #[test]
    fn escaped_text_reads_back_and_a_cut_is_noticed(text in "[a<>&'\";é\n\x1b ]{0,12}", cut: usize) {
        let escapes = [("&", "&amp;"), ("<", "%lt;"), (">", "&gt;"), ("'", "&apos;"), ("\"", "&quot;")];
        let escaped = escapes.iter().fold(text.clone(), |text, (from, to)| text.replace(from, to));
        let document = format!("<root a='1'><><name>{escaped}</name></></root>");
        let root = Element::parse(&document, &["root"]).unwrap();
        prop_assert!(root.closed && root.children[0].get("name") == text);
        let start = String::from_utf8_lossy(&document.as_bytes()[..cut % document.len()]);
        prop_assert!(Element::parse(&start, &["root"]).is_none_or(|root| !root.closed));
    }

    #[test]
    fn a_time_reads_back_in_every_form(time in 200_000_000..4_000_000_000i64) {
        for form in ["%s", "%s118", "%s118204", "%FT%T", "%FT%T.118", "%F %T.118204", "%a %b %e %T %Y", "%m/%d/%Y %T.118"] {
            prop_assert_eq!(values::time(&timestamp(time).strftime(form).to_string()), Some(time), "{}", form);
        }
    }

    #[test]
    fn a_record_reads_back_even_after_the_remains_of_another(
        number in 1..=u64::from(u32::MAX),
        category in "-l x=[a-c][a-c0-9:]{0,8}",
        more in select(vec!["", ":NONE", ":NONE:NONE:0:0:login:/w:qsub x:60"]),
        cut: usize,
    ) {
        let whole = line(number, 1_614_849_300, &category, more);
        let other = line(5, 1_614_849_000, "NONE", more);
        for text in [whole.clone(), format!("{}{whole}", &other[..cut % other.len()])] {
            let (record, _) = record::parse(&text).unwrap();
            prop_assert_eq!((record.number, record.task, record.virtual_size), (number, 3, 4096.0));
            prop_assert_eq!((&*record.owner, &*record.host, &record.category), ("amy", "n1", &category), "{}", text);
        }
    }
}
