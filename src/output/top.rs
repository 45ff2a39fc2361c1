//! The processes and GPUs of a running job: their columns, and the page with tables for each node.

use super::{Column, Format, Value, View, sheet::Sheet, style};
use crate::{
    error::Result,
    inside::probe::{Gpu, Process, Report},
    model::{ClusterId, Job, JobId, Text, Viewer, units},
};

/// One process or one GPU.
struct Row {
    cluster: ClusterId,
    cluster_name: Text,
    id: JobId,
    node: String,
    process: Option<Process>,
    gpu: Option<Gpu>,
}

impl Row {
    fn of_process<'a>(&'a self, value: fn(&'a Process) -> Value<'a>) -> Value<'a> {
        self.process.as_ref().map_or(Value::Null, value)
    }

    fn of_gpu<'a>(&'a self, value: fn(&'a Gpu) -> Value<'a>) -> Value<'a> {
        self.gpu.as_ref().map_or(Value::Null, value)
    }
}

type C = Column<Row>;

static COLUMNS: &[C] = &[
    C::key("scheduler", |row, _| Value::text(row.cluster.kind)),
    C::key("cluster", |row, _| Value::text(&*row.cluster_name)),
    C::key("id", |row, _| Value::Id(&row.id)),
    C::key("node", |row, _| Value::text(&row.node)),
    C::key("kind", |row, _| {
        Value::text(if row.gpu.is_some() { "gpu" } else { "process" })
    }),
    C::key("pid", |row, _| {
        row.of_process(|it| Value::Count(it.pid.into()))
    })
    .right(),
    C::key("state", |row, _| row.of_process(|it| Value::text(it.state))),
    C::key("cpus_used", |row, _| {
        row.of_process(|it| Value::Fraction(it.cpus))
    })
    .header("CPU")
    .right(),
    C::key("memory_bytes", |row, _| {
        row.of_process(|it| Value::Bytes(it.memory_bytes))
    })
    .right(),
    C::key("command", |row, _| {
        row.of_process(|it| Value::text(&it.command))
    })
    .cut(12),
    C::key("gpu", |row, _| {
        row.of_gpu(|it| Value::Count(it.index.into()))
    })
    .right(),
    C::key("gpu_model", |row, _| {
        row.of_gpu(|it| Value::text(&it.model))
    })
    .header("MODEL")
    .cut(12),
    C::key("gpu_utilization", |row, _| {
        row.of_gpu(|it| it.utilization.map_or(Value::Null, Value::Fraction))
    })
    .header("LOAD")
    .right(),
    C::key("gpu_memory_bytes", |row, _| match &row.gpu {
        Some(gpu) => Value::bytes(gpu.used_bytes),
        None => row.of_process(|it| Value::bytes(it.gpu_memory_bytes)),
    })
    .header("GPU MEMORY")
    .right(),
    C::key("gpu_memory_total_bytes", |row, _| {
        row.of_gpu(|it| Value::bytes(it.total_bytes))
    })
    .header("TOTAL")
    .right(),
];

static PROCESSES: View<Row> = View {
    columns: &[COLUMNS],
    table: &[
        "pid",
        "state",
        "cpus_used",
        "memory_bytes",
        "gpu_memory_bytes",
        "command",
    ],
};

static GPUS: View<Row> = View {
    columns: &[COLUMNS],
    table: &[
        "gpu",
        "gpu_model",
        "gpu_utilization",
        "gpu_memory_bytes",
        "gpu_memory_total_bytes",
    ],
};

/// The rows of a node's processes, and those of its GPUs.
fn rows(job: &Job, report: &Report) -> [Vec<Row>; 2] {
    let row = |process: Option<&Process>, gpu: Option<&Gpu>| Row {
        cluster: job.cluster,
        cluster_name: job.cluster_name.clone().into(),
        id: job.id.clone(),
        node: report.node.clone(),
        process: process.cloned(),
        gpu: gpu.cloned(),
    };
    let processes = report.processes.iter().map(|it| row(Some(it), None));
    let gpus = report.gpus.iter().map(|it| row(None, Some(it)));
    [processes.collect(), gpus.collect()]
}

pub fn print(job: &Job, reports: &[Report], format: Format, viewer: &Viewer) -> Result<()> {
    if format != Format::Table {
        let all: Vec<Row> = reports
            .iter()
            .flat_map(|report| rows(job, report))
            .flatten()
            .collect();
        return PROCESSES.layout(format).print(&all, viewer);
    }
    let mut sheet = Sheet::new();
    super::job::headline(&mut sheet, job);
    for report in reports {
        sheet.gap();
        sheet.line(&[
            (&report.node, style::HEADING),
            (&format!("  {}", totals(&report.processes)), style::PLAIN),
        ]);
        let [processes, gpus] = rows(job, report);
        for (view, rows) in [(&PROCESSES, &processes), (&GPUS, &gpus)] {
            if rows.is_empty() {
                continue;
            }
            if rows[0].gpu.is_some() {
                sheet.gap();
            }
            let mut layout = view.layout(format);
            layout.trim(rows, false, viewer);
            sheet.table(&layout, rows, viewer);
        }
    }
    sheet.print()
}

fn totals(processes: &[Process]) -> String {
    let count = match processes.len() {
        0 => return "no process of the job was found".into(),
        1 => "1 process".into(),
        count => format!("{count} processes"),
    };
    let cpus: f64 = processes.iter().map(|it| it.cpus).sum();
    let bytes = processes.iter().map(|it| it.memory_bytes);
    let memory = units::size(bytes.fold(0, u64::saturating_add));
    format!("{count}, {cpus:.1} CPUs busy, {memory} resident")
}
