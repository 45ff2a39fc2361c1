//! The columns of what a job used on one node, and of one GPU.

use super::{fraction, small_gauge};
use crate::{
    model::{
        ClusterId, Job, JobId, Text,
        details::{GpuUsage, NodeUsage},
        efficiency::share,
    },
    output::{Column, Value, View},
};

/// One node of a job, or one GPU of that node.
pub struct Row {
    cluster: ClusterId,
    cluster_name: Text,
    id: JobId,
    elapsed_seconds: Option<u64>,
    /// False if the memory limit counts virtual memory, which the resident peak says nothing about.
    limits_resident: bool,
    node: NodeUsage,
    gpu: GpuUsage,
}

fn share_of_bytes(used: Option<u64>, all: Option<u64>) -> Option<f64> {
    share(used.map(|it| it as f64), all.map(|it| it as f64))
}

impl Row {
    fn new(job: &Job, node: NodeUsage, gpu: GpuUsage) -> Row {
        Row {
            cluster: job.cluster,
            cluster_name: job.cluster_name.clone().into(),
            id: job.id.clone(),
            elapsed_seconds: job.elapsed_seconds,
            limits_resident: !job.details().usage.limit_is_virtual,
            node,
            gpu,
        }
    }

    fn cpu_efficiency(&self) -> Option<f64> {
        let allocated = self.elapsed_seconds? as f64 * f64::from(self.node.cpus?);
        share(self.node.cpu_seconds, Some(allocated))
    }

    fn memory_efficiency(&self) -> Option<f64> {
        share_of_bytes(self.node.peak_memory_bytes, self.node.memory_bytes)
            .filter(|_| self.limits_resident)
    }

    fn gpu_memory_efficiency(&self) -> Option<f64> {
        share_of_bytes(self.gpu.peak_memory_bytes, self.gpu.memory_bytes)
    }
}

pub fn nodes(job: &Job) -> Vec<Row> {
    job.usage_by_node()
        .into_iter()
        .map(|node| Row::new(job, node, GpuUsage::default()))
        .collect()
}

pub fn gpus(job: &Job) -> Vec<Row> {
    let mut rows = Vec::new();
    for node in &job.details().node_usage {
        for gpu in &node.gpus {
            rows.push(Row::new(job, node.clone(), gpu.clone()));
        }
    }
    rows
}

type C = Column<Row>;

static PLACE: &[C] = &[
    C::key("scheduler", |row, _| Value::text(row.cluster.kind)),
    C::key("cluster", |row, _| Value::text(&*row.cluster_name)),
    C::key("id", |row, _| Value::Id(&row.id)),
    C::key("node", |row, _| Value::text(&*row.node.node)).cut(10),
];

pub static NODES: View<Row> = View {
    columns: &[
        PLACE,
        &[
            C::key("cpus", |row, _| Value::count(row.node.cpus)).right(),
            C::key("cpu_seconds", |row, _| {
                row.node.cpu_seconds.map_or(Value::Null, Value::Seconds)
            })
            .header("CPU TIME")
            .right(),
            C::key("cpu_efficiency", |row, _| fraction(row.cpu_efficiency()))
                .header("CPU USE")
                .shown(|row, _| small_gauge(row.cpu_efficiency())),
            C::key("memory_bytes", |row, _| Value::bytes(row.node.memory_bytes))
                .right()
                .optional(),
            C::key("peak_memory_bytes", |row, _| {
                Value::bytes(row.node.peak_memory_bytes)
            })
            .header("PEAK")
            .right(),
            C::key("memory_efficiency", |row, _| {
                fraction(row.memory_efficiency())
            })
            .header("MEMORY USE")
            .shown(|row, _| small_gauge(row.memory_efficiency())),
        ],
    ],
    table: &[
        "id",
        "node",
        "cpus",
        "cpu_seconds",
        "cpu_efficiency",
        "memory_bytes",
        "peak_memory_bytes",
        "memory_efficiency",
    ],
};

pub static GPUS: View<Row> = View {
    columns: &[
        PLACE,
        &[
            C::key("gpu", |row, _| Value::text(&*row.gpu.name)).cut(8),
            C::key("mean_gpu_efficiency", |row, _| {
                fraction(row.gpu.mean_utilization)
            })
            .header("GPU USE")
            .shown(|row, _| small_gauge(row.gpu.mean_utilization)),
            C::key("gpu_memory_total_bytes", |row, _| {
                Value::bytes(row.gpu.memory_bytes)
            })
            .header("MEMORY")
            .right(),
            C::key("peak_gpu_memory_bytes", |row, _| {
                Value::bytes(row.gpu.peak_memory_bytes)
            })
            .header("PEAK")
            .right(),
            C::key("gpu_memory_efficiency", |row, _| {
                fraction(row.gpu_memory_efficiency())
            })
            .header("MEMORY USE")
            .shown(|row, _| small_gauge(row.gpu_memory_efficiency())),
        ],
    ],
    table: &[
        "id",
        "node",
        "gpu",
        "mean_gpu_efficiency",
        "gpu_memory_total_bytes",
        "peak_gpu_memory_bytes",
        "gpu_memory_efficiency",
    ],
};
