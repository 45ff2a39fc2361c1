//! The columns of a reservation.

use super::{Cell, Column, Value, View, style};
use crate::model::{Viewer, cluster::Reservation, units};

type C = Column<Reservation>;

pub static VIEW: View<Reservation> = View {
    columns: &[&[
        C::key("scheduler", |it, _| Value::text(it.cluster.kind)),
        C::key("id", |it, _| Value::text(&*it.id)),
        C::key("name", |it, _| Value::text(&*it.name)).cut(12),
        C::key("starts_at", |it, _| Value::Time(it.starts_at)),
        C::key("ends_at", |it, _| Value::time(it.ends_at)),
        C::extra("duration", |it, _| {
            Value::seconds(it.ends_at.map(|end| end.abs_diff(it.starts_at)))
        })
        .header("LASTS"),
        C::extra("when", |it, _| Value::Time(it.starts_at))
            .shown(when)
            .optional(),
        C::key("nodes", |it, _| Value::Hosts(it.nodes.as_str().into())).cut(11),
        C::key("users", |it, _| Value::list(&it.users)).cut(8),
        C::key("accounts", |it, _| Value::list(&it.accounts))
            .cut(8)
            .optional(),
        C::key("maintenance", |it, _| Value::Bool(it.maintenance)).shown(|it, _| {
            if it.maintenance {
                Cell::new("yes").styled(style::PAUSED)
            } else {
                Cell::new("no")
            }
        }),
        C::key("cluster", |it, _| Value::text(it.cluster.name_or("")))
            .shown(|it, _| Cell::new(it.cluster.label)),
    ]],
    table: &[
        "scheduler",
        "name",
        "maintenance",
        "starts_at",
        "when",
        "duration",
        "nodes",
        "users",
        "accounts",
    ],
};

fn when(reservation: &Reservation, viewer: &Viewer) -> Cell {
    match u64::try_from(reservation.starts_at - viewer.clock.now) {
        Ok(seconds @ 1..) => Cell::new(&format!("in {}", units::duration(seconds))),
        _ => Cell::new("now").styled(style::ACCENT),
    }
}
