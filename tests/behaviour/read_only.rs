//! A scheduler that can only list jobs refuses everything else with one message.

mod what_it_cannot_do_is_refused {
    use crate::support::*;

    #[test]
    fn memory() {
        let c = Real::of(&profiles::memory::PROFILE);
        let id = c.sleeper().held().submit();
        for (command, what) in [
            (format!("kill {id}"), "change jobs"),
            ("submit --wrap true".into(), "submit jobs"),
            ("nodes".into(), "list nodes, queues or reservations"),
        ] {
            c.jobs(command)
                .exits(1)
                .assert_stdout_is("")
                .assert_stderr_has(&format!("cannot {what} on the in-memory scheduler"));
        }
        assert_eq!(c.state(id), Some(State::Held));
    }
}
