//! Selecting jobs in `ls`, which every scheduler supports.

use serde_json::json;

use crate::support::*;

on_all!(needs: [];
    jobs_are_selected_by_id,
    jobs_are_selected_by_name,
    jobs_are_selected_by_queue,
    jobs_are_selected_by_state,
);
on_all!(needs: [], unless: Real::is_hidden; jobs_are_selected_by_user);

#[track_caller]
fn listed(c: &Real, selection: String) -> Vec<u64> {
    let ids = c.jobs(format!("ls --json {selection}")).ok().column("id");
    let mut ids: Vec<u64> = ids.iter().map(|id| id.parse().unwrap()).collect();
    ids.sort();
    ids
}

fn jobs_are_selected_by_id(c: &Real) {
    let name = unique("by-id");
    let [first, second, third] = [(); 3].map(|()| c.sleeper().name(&name).held().submit());
    assert_eq!(listed(c, format!("{first} {third}")), [first, third]);
    c.jobs(format!("ls {second} --json")).ok().assert_fields(json!({
        "id": second.to_string(), "scheduler": c.name(), "name": name, "user": "amy", "state": "held",
    }));
}

fn jobs_are_selected_by_name(c: &Real) {
    let name = unique("by-name");
    let [short, long] =
        [name.clone(), format!("{name}-more")].map(|name| c.sleeper().name(name).held().submit());
    assert_eq!(listed(c, format!("-n {name}")), [short]);
    assert_eq!(listed(c, format!("-n '{name}*'")), [short, long]);
}

fn jobs_are_selected_by_queue(c: &Real) {
    let name = unique("by-queue");
    let queues = [c.profile.default_queue, c.profile.short_queue];
    let ids = queues.map(|queue| {
        c.sleeper()
            .name(&name)
            .queue(queue)
            .time_limit(60)
            .held()
            .submit()
    });
    for (queue, id) in queues.into_iter().zip(ids) {
        assert_eq!(listed(c, format!("-n {name} -q {queue}")), [id]);
    }
}

fn jobs_are_selected_by_state(c: &Real) {
    let name = unique("by-state");
    let held = c.sleeper().name(&name).held().submit();
    let pending = c.sleeper().name(&name).deferred().submit();
    assert_eq!(listed(c, format!("-n {name} -s held")), [held]);
    assert_eq!(
        listed(c, format!("-n {name} -s pending,held")),
        [held, pending]
    );
    assert_eq!(listed(c, format!("-n {name} -s running")), [0; 0]);
}

fn jobs_are_selected_by_user(c: &Real) {
    let name = unique("by-user");
    let [amys, bobs] =
        [User::Amy, User::Bob].map(|user| c.sleeper().name(&name).user(user).held().submit());
    assert_eq!(listed(c, format!("-n {name}")), [amys]);
    assert_eq!(listed(c, format!("-n {name} -u bob")), [bobs]);
    assert_eq!(listed(c, format!("-n {name} --all-users")), [amys, bobs]);
}
