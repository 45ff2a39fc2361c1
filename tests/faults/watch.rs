//! `watch` while the scheduler is away.

use crate::support::*;

on_all!(needs: [Actions, Installed]; watch_shows_an_outage_as_a_stale_list_and_recovers);

fn watch_shows_an_outage_as_a_stale_list_and_recovers(c: &Real) {
    let name = unique("w");
    let [first, second] = [(); 2].map(|()| c.sleeper().name(&name).held().submit());
    let terminal = c
        .command(format!("jobs watch -n {name} --interval 2s --timeout 3s"))
        .terminal(100, 24);
    terminal.await_text(&format!("fix: jobs release {first}"));
    let fault = c.stop(c.controller());
    let screen = terminal.await_screen("the outage", |screen| {
        screen.contains("STALE") && screen.contains("within 3s")
    });
    assert!(
        screen.contains("2 held") && screen.contains("s old"),
        "{screen}"
    );
    terminal
        .keys("Down")
        .await_text(&format!("╭─ {second}  {name}  held"));
    assert!(terminal.await_text("not up to date").contains("2 held"));
    drop(fault);
    terminal.await_screen("the recovery", |screen| {
        !screen.contains("STALE") && screen.contains(&format!("fix: jobs release {second}"))
    });
}
