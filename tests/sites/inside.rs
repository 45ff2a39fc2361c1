//! `exec` on the sites whose nodes or users differ from the plain one.

use crate::support::*;

on_sge!([Crowded]: exec_goes_to_the_second_host);

fn exec_goes_to_the_second_host(c: &Real) {
    let id = c.sleeper().queue("all.q@node02").start();
    c.jobs(format!("exec {id} -- uname -n"))
        .ok()
        .assert_stdout_is("node02\n");
}
