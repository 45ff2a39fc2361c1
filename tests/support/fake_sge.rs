//! A fake Grid Engine of any family, whose jobs are given by the fields that differ from an ordinary job of amy's.
//!
//! Fields are written `name=value`, quoted as in a shell. In a time field, `-60` is a minute ago.

use jiff::Timestamp;
use serde_json::json;

use super::Fake;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// Also Open Grid Scheduler.
    Sun,
    SonOf,
    Univa,
    OpenCluster,
}

const RECORD: &str = "qname=all.q hostname=node01 group=lab owner=amy jobname=fit jobnumber=41 account=sge priority=0 \
    qsub_time=-200 start_time=-160 end_time=-100 failed=0 exit_status=0 ru_wallclock=60 ru_utime=29 ru_stime=1 \
    ru_maxrss=2048 project=NONE department=lab granted_pe=NONE slots=1 taskid=0 cpu=30 mem=0.5 io=0.1 category=NONE \
    iow=0 pe_taskid=NONE maxvmem=8388608 arid=0 ar_sub_time=0 jc_name=NONE deleted_by=NONE maxrss=0 maxpss=0 \
    submit_host=login cwd=NONE submit_cmd='qsub fit.sh' wallclock=60";

/// The counters of getrusage that follow `ru_maxrss` in a record.
const COUNTERS: &str = "ru_ixrss ru_ismrss ru_idrss ru_isrss ru_minflt ru_majflt ru_nswap ru_inblock ru_oublock \
    ru_msgsnd ru_msgrcv ru_nsignals ru_nvcsw ru_nivcsw";

/// The defaults in their order, with the given fields replaced or added.
fn fields(defaults: &str, given: &str) -> Vec<(String, String)> {
    let mut all: Vec<(String, String)> = Vec::new();
    for word in shlex::split(&format!("{defaults} {given}")).unwrap() {
        let (name, value) = word.split_once('=').unwrap();
        match all.iter_mut().find(|(known, _)| known == name) {
            Some((_, known)) => *known = value.into(),
            None => all.push((name.into(), value.into())),
        }
    }
    all
}

/// An element for each field. What follows a name after a space is its attributes.
pub fn xml(given: &str) -> String {
    fields("", given)
        .iter()
        .map(|(name, value)| tag(name, value))
        .collect()
}

pub fn tag(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{}>\n", name.split(' ').next().unwrap())
}

/// One row of qstat's listing, with more XML at its end.
pub fn job_row(given: &str, more: &str) -> String {
    let defaults =
        "JB_job_number=41 JAT_prio=0.50000 JB_name=fit JB_owner=amy state=qw queue_name= slots=1";
    tag(
        "job_list state=\"pending\"",
        &(xml(&format!("{defaults} {given}")) + more),
    )
}

/// qstat's listing, from what stands in its two sections.
pub fn listing(started: &str, waiting: &str) -> String {
    let sections = tag("queue_info", started) + &tag("job_info", waiting);
    format!(
        "<?xml version='1.0'?>\n{}",
        tag("job_info  xmlns:xsd=\"urn:any\"", &sections)
    )
}

/// The bytes of a fixture, in which U+FFFD stands for byte 0xFF.
pub fn raw(text: &str) -> Vec<u8> {
    text.split('\u{fffd}')
        .map(str::as_bytes)
        .collect::<Vec<_>>()
        .join(&0xff)
}

fn seconds(time: &str) -> i64 {
    static NOW: std::sync::LazyLock<i64> =
        std::sync::LazyLock::new(|| Timestamp::now().as_second());
    time.parse()
        .map(|time: i64| if time < 0 { *NOW + time } else { time })
        .unwrap()
}

impl Family {
    pub const ALL: [Family; 4] = [
        Family::Sun,
        Family::SonOf,
        Family::Univa,
        Family::OpenCluster,
    ];

    pub fn accounting_file(self) -> &'static str {
        if self == Family::OpenCluster {
            "accounting.jsonl"
        } else {
            "accounting"
        }
    }

    /// One line of the accounting file.
    pub fn line(self, given: &str) -> String {
        if self == Family::OpenCluster {
            return json_line(given);
        }
        let is_univa = self == Family::Univa;
        let field = |(name, value): (String, String)| match name.as_str() {
            "qsub_time" | "start_time" | "end_time" => {
                (seconds(&value) * if is_univa { 1000 } else { 1 }).to_string()
            }
            "ru_maxrss" => format!("{value}.000000{}", ":0".repeat(14)),
            _ if is_univa => value.replace(':', "\u{fffd}"),
            _ => value,
        };
        let all = fields(RECORD, given)
            .into_iter()
            .take_while(|(name, _)| is_univa || name != "jc_name");
        all.map(field).collect::<Vec<_>>().join(":") + "\n"
    }

    /// The fields that `qacct -j` prints, in their order.
    fn qacct_fields(self) -> String {
        let start = "qname hostname group owner project department jobname jobnumber taskid";
        let run = "start_time end_time granted_pe slots failed";
        let rusage = format!("exit_status ru_wallclock ru_utime ru_stime ru_maxrss {COUNTERS}");
        let sun = format!(
            "{start} account priority qsub_time {run} {rusage} cpu mem io iow maxvmem arid"
        );
        match self {
            Family::Sun => sun,
            Family::SonOf => format!("{sun} ar_sub_time category"),
            Family::Univa => format!(
                "{start} pe_taskid account priority cwd submit_host submit_cmd qsub_time {run} deleted_by {rusage} \
                 wallclock cpu mem io iow ioops maxvmem maxrss maxpss arid jc_name bound_cores"
            ),
            Family::OpenCluster => format!(
                "{start} pe_taskid account priority qsub_time submit_cmd {run} {rusage} \
                 wallclock cpu mem io iow maxvmem maxrss arid"
            ),
        }
    }

    /// One record as `qacct -j` prints it.
    pub fn qacct(self, given: &str) -> String {
        use Family::*;
        let mut text = "=".repeat(62) + "\n";
        let all = fields(RECORD, given);
        let zero = String::from("0");
        for name in self.qacct_fields().split_whitespace() {
            let found = all.iter().find(|(known, _)| known == name);
            let value = found.map_or(&zero, |(_, value)| value);
            let scaled = |by: f64| value.parse::<f64>().unwrap() / by;
            let time = |format| {
                Timestamp::from_second(seconds(value))
                    .unwrap()
                    .strftime(format)
                    .to_string()
            };
            let value = match (name, self) {
                ("start_time" | "end_time", _) if value == "0" => "-/-".into(),
                ("qsub_time" | "start_time" | "end_time", Sun | SonOf) => {
                    time("%a %b %e %H:%M:%S %Y")
                }
                ("qsub_time" | "start_time" | "end_time", Univa) => time("%m/%d/%Y %H:%M:%S.118"),
                ("qsub_time" | "start_time" | "end_time", OpenCluster) => {
                    time("%Y-%m-%d %H:%M:%S.118204")
                }
                ("taskid" | "arid" | "ar_sub_time", _) if value == "0" => "undefined".into(),
                ("failed", _) if value != "0" => format!("{value} : some words"),
                ("exit_status", SonOf) if value == "137" => "137                  (Killed)".into(),
                ("ru_wallclock" | "cpu", SonOf) => format!("{value}s"),
                ("ru_wallclock", Univa)
                | (
                    "ru_utime" | "ru_stime" | "wallclock" | "cpu" | "mem" | "io" | "iow",
                    Sun | Univa | OpenCluster,
                ) => format!("{:.3}", scaled(1.0)),
                ("maxrss" | "maxpss", Univa) if value == "0" => "0.000".into(),
                ("ru_maxrss", SonOf) => format!("{:.3}KB", scaled(1024.0)),
                ("maxvmem", SonOf) => format!("{:.3}MB", scaled(1048576.0)),
                ("maxvmem" | "maxrss" | "maxpss", Sun | Univa) => {
                    format!("{:.3}M", scaled(1048576.0))
                }
                _ => value.clone(),
            };
            let name = if self == OpenCluster && name == "submit_cmd" {
                "submit_cmd_line"
            } else {
                name
            };
            text += &format!(
                "{name:width$} {value:20}\n",
                width = if self == OpenCluster { 34 } else { 12 }
            );
        }
        text
    }
}

fn json_line(given: &str) -> String {
    let all = fields(RECORD, given);
    let text = |name: &str| &all.iter().find(|(known, _)| known == name).unwrap().1;
    let (number, time) = (
        |name| text(name).parse::<u64>().unwrap(),
        |name| seconds(text(name)) * 1_000_000,
    );
    let real = |name| text(name).parse::<f64>().unwrap();
    let mut rusage = json!({
        "ru_wallclock": number("ru_wallclock"), "ru_utime": real("ru_utime"), "ru_stime": real("ru_stime"),
        "ru_maxrss": number("ru_maxrss"),
    });
    for name in COUNTERS.split_whitespace() {
        rusage[name] = json!(0);
    }
    let mut usage = json!({});
    for name in "wallclock cpu mem io iow maxvmem maxrss".split(' ') {
        usage[name] = json!(real(name));
    }
    let mut record = json!({
        "job_number": number("jobnumber"), "task_number": number("taskid").max(1), "start_time": time("start_time"),
        "end_time": time("end_time"), "owner": text("owner"), "group": text("group"), "account": text("account"),
        "qname": text("qname"), "hostname": text("hostname"), "department": text("department"),
        "slots": number("slots"), "job_name": text("jobname"), "priority": number("priority"),
        "submission_time": time("qsub_time"), "submit_cmd_line": text("submit_cmd"), "category": "",
        "failed": number("failed"), "exit_status": number("exit_status"),
    });
    for name in "category project granted_pe pe_taskid deleted_by".split(' ') {
        if text(name) != "NONE" {
            record[name] = text(name).as_str().into();
        }
    }
    record["usage"] = json!({"rusage": rusage, "usage": usage});
    format!("{record}\n")
}

impl Fake {
    /// A Grid Engine that answers, with no jobs and no accounting file, for the user amy.
    pub fn idle_sge() -> Self {
        Fake::new().with_idle_sge()
    }

    pub fn with_idle_sge(self) -> Self {
        let fake = self.with_sge().with_amy();
        fake.on("qstat", "*").prints(listing("", ""));
        fake.on("qstat", "*-j *")
            .prints(tag("unknown_jobs ", &tag("", &xml("ST_name=1"))));
        fake.on("qacct", "*")
            .fails(1, "error: job id 1 not found\n");
        fake.on("qconf", "*").prints("");
        fake
    }

    /// The site's resources, each as a line of `qconf -sc`, beside a few that every site has.
    pub fn complexes(&self, own: &[&str]) -> &Self {
        let usual = [
            "h_rt h_rt TIME <= YES NO 0:0:0 0",
            "h_vmem h_vmem MEMORY <= YES NO 0 0",
            "mem_free mf MEMORY <= YES NO 0 0",
            "slots s INT <= YES YES 1 1000",
        ];
        let name = |line: &str| line.split(' ').next().map(String::from);
        let kept = usual
            .iter()
            .filter(|line| own.iter().all(|other| name(other) != name(line)));
        self.on("qconf", "-sc").prints(
            kept.chain(own)
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        );
        self
    }

    /// The active jobs, each by its fields in qstat's listing.
    pub fn qstat(&self, rows: &[&str]) -> &Self {
        self.qstat_prints(&listing(
            "",
            &rows.iter().map(|row| job_row(row, "")).collect::<String>(),
        ))
    }

    pub fn qstat_prints(&self, listing: &str) -> &Self {
        self.on("qstat", "*-s prs*").prints(raw(listing));
        self
    }

    /// What `qstat -j` says inside the element for job 41.
    pub fn qstat_details(&self, content: &str) -> &Self {
        let record = tag(
            "element",
            &(xml("JB_job_number=41 JB_owner=amy JB_account=sge") + content),
        );
        self.on("qstat", "*-j *")
            .prints(raw(&tag("detailed_job_info", &tag("djob_info", &record))));
        self
    }

    /// The accounting file, each record by qacct's names for its fields.
    pub fn accounting(&self, family: Family, records: &[&str]) -> &Self {
        let lines: String = records.iter().map(|record| family.line(record)).collect();
        self.common_file(
            family.accounting_file(),
            raw(&format!("# Version: any\n#\n{lines}")),
        )
    }

    /// Writes a file in the cell's `common` directory.
    pub fn common_file(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.write(format!("sge/default/common/{name}"), content);
        self
    }

    /// What qacct prints for any question.
    pub fn qacct(&self, family: Family, records: &[&str]) -> &Self {
        self.on("qacct", "*").prints(
            records
                .iter()
                .map(|record| family.qacct(record))
                .collect::<String>(),
        );
        self
    }
}
