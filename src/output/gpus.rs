//! The columns of the GPUs of one model.

use itertools::Itertools;
use serde_json::json;

use super::{Cell, Column, Value, View, node::share};
use crate::{
    model::{
        gpus::{Holding, Pool},
        units,
    },
    ui::text,
};

const BAR: usize = 6;

type C = Column<Pool>;

pub static VIEW: View<Pool> = View {
    columns: &[&[
        C::key("scheduler", |pool, _| Value::text(pool.cluster.kind)),
        C::key("cluster", |pool, _| {
            Value::text(pool.cluster.name_or(&pool.cluster_name))
        })
        .shown(|pool, _| Cell::new(pool.cluster.label)),
        C::key("model", |pool, _| Value::text(&*pool.model))
            .shown(|pool, _| model(pool))
            .cut(12),
        C::key("total", |pool, _| Value::count(pool.total)).right(),
        C::key("used", |pool, _| Value::count(pool.used)).right(),
        C::key("free", |pool, _| Value::count(pool.free))
            .shown(|pool, _| free(pool))
            .right(),
        C::key("unavailable", |pool, _| Value::count(pool.unavailable)).right(),
        C::key("waiting", |pool, _| Value::count(pool.waiting)).right(),
        C::key("users", |pool, _| match &pool.users {
            Some(users) => Value::List(users.iter().map(|it| it.user.as_str().into()).collect()),
            None => Value::Null,
        })
        .shown(|pool, _| Cell::new(&pool.users.iter().flatten().map(holding).join(", ")))
        .cut(12),
        C::key("queues", |pool, _| Value::list(&pool.queues))
            .cut(8)
            .optional(),
        C::key("slices", |pool, _| Value::Bool(pool.are_slices)),
        C::key("shards", |pool, _| Value::count(pool.shards)).right(),
        C::key("shards_used", |pool, _| Value::count(pool.shards_used))
            .header("USED SHARDS")
            .shown(|pool, _| {
                share(pool.shards_used, pool.shards_used, pool.shards, |n| {
                    n.to_string()
                })
            })
            .right()
            .optional(),
        C::nested("used_by", |pool, _| {
            let object =
                |it: &Holding| json!({"user": &*it.user, "gpus": it.gpus, "shards": it.shards});
            match &pool.users {
                Some(users) => Value::Nested(users.iter().map(object).collect()),
                None => Value::Null,
            }
        }),
    ]],
    table: &[
        "scheduler",
        "model",
        "total",
        "free",
        "used",
        "unavailable",
        "waiting",
        "shards_used",
        "queues",
        "users",
    ],
};

fn model(pool: &Pool) -> Cell {
    match &*pool.model {
        "" => Cell::new("(unnamed)"),
        model if pool.are_slices => Cell::new(&format!("{model} (slices)")),
        model => Cell::new(model),
    }
}

/// The free GPUs, and a bar whose filled part is the free fraction.
fn free(pool: &Pool) -> Cell {
    let Some((free, total)) = pool.free.zip(pool.total) else {
        return Cell::new("");
    };
    let bar = text::bar(f64::from(free) / f64::from(total.max(1)), BAR);
    Cell::new(&format!("{free} {bar}"))
}

/// `amy 2`, `amy 3 shards` or `amy 2 + 3 shards`.
fn holding(Holding { user, gpus, shards }: &Holding) -> String {
    let gpus = gpus.map_or("?".into(), |gpus| gpus.to_string());
    let in_shards = units::count((*shards).into(), "shard");
    match shards {
        0 => format!("{user} {gpus}"),
        _ if gpus == "0" => format!("{user} {in_shards}"),
        _ => format!("{user} {gpus} + {in_shards}"),
    }
}
