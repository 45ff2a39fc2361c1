//! A job is a number and a submit time. Accounting has older jobs of bob's with the same numbers as the new ones.

use serde_json::json;

use crate::support::*;

on_all!(needs: [Scripts, Arrays, Sites], sites: Crowded;
    a_new_job_has_nothing_of_the_old_one_with_its_number,
);
on_slurm!([Crowded]: an_array_keeps_its_tasks_when_one_is_requeued_after_the_others_have_ended);

fn a_new_job_has_nothing_of_the_old_one_with_its_number(c: &Real) {
    // Any eight numbers in a row have been an array's, its tasks' own and those of single jobs.
    let jobs: Vec<(u64, bool)> = (0..9)
        .map(|index| index % 2 == 0)
        .map(|is_array| {
            (
                if is_array {
                    c.job("true").array("1-2")
                } else {
                    c.job("true")
                }
                .submit(),
                is_array,
            )
        })
        .collect();
    for (id, is_array) in jobs {
        assert!(id < 800, "the old jobs end at 800");
        c.jobs(format!("wait {id}")).ok();
        let record = json!({"job_id": id, "user": "amy", "state": "completed"});
        c.jobs(format!("show {id} --json"))
            .ok()
            .assert_fields(json!(vec![record; if is_array { 2 } else { 1 }]));
        c.jobs(format!("why {id}"))
            .ok()
            .assert_stdout_lacks("before-the-wrap");
    }
}

fn an_array_keeps_its_tasks_when_one_is_requeued_after_the_others_have_ended(c: &Real) {
    let id = c.job("[ $TASK != 3 ] || sleep 600").array("1-3").submit();
    c.await_accounted((id, 1));
    c.await_accounted((id, 2));
    c.await_state((id, 3), State::Running);
    c.run(format!("scontrol requeuehold {id}_3")).ok();
    let own_numbers = c
        .run(format!("sacct -nXP -u amy -o jobidraw -j {id}_1,{id}_2"))
        .ok()
        .stdout;
    let is_known = |number| {
        !c.run(format!("squeue -h -t all -j {number}"))
            .stdout
            .is_empty()
    };
    eventually("the controller to forget the first tasks", || {
        !own_numbers.lines().any(is_known)
    });
    let run = c.jobs(format!("ls {id} --json")).ok();
    run.assert_fields(json!([{"task": 1, "user": "amy"}, {"task": 2, "user": "amy"}, {"task": 3, "state": "held"}]));
}
