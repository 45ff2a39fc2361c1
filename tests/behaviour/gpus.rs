//! The jobs on each node, and use by node.

use serde_json::json;

use crate::support::*;

on_all!(needs: [Installed]; a_running_job_is_listed_on_its_node);

fn a_running_job_is_listed_on_its_node(c: &Real) {
    let id = c.sleeper().start();
    let job = c.jobs(format!("ls {id} --json")).ok().record();
    let node = job["nodes"][0].as_str().unwrap();
    c.jobs(format!("usage {id} --by node --json"))
        .ok()
        .assert_fields(json!({"id": id.to_string(), "node": node, "cpus": job["cpus"]}));
    let listed = c.jobs(format!("nodes {node} --jobs --json"));
    if c.is(Scheduler::Slurm) && c.site() == Site::Private {
        listed.assert_stderr_has("hides");
        return;
    }
    let record = listed.ok().record();
    assert!(
        record["jobs"]
            .as_array()
            .unwrap()
            .contains(&json!(id.to_string())),
        "{record}"
    );
}
