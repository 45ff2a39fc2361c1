//! What keys do, and what a new list does to that.

use ratatui::crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::*;

#[test]
fn the_cursor_stays_on_its_job_when_the_list_changes() {
    let mut rig = Rig::with(queue());
    rig.press("jj");
    let mut later = queue();
    later.insert(0, job("3", "early", State::Running));
    assert_eq!(rig.lists(later).chosen().name, "report");
    rig.lists(vec![
        job("20", "new", State::Pending),
        job("13", "report", State::Cancelled),
    ]);
    assert_eq!(
        (&*rig.chosen().name, rig.chosen().state),
        ("report", State::Cancelled)
    );
    assert_eq!(rig.press("s S").chosen().name, "report");
    assert_eq!(rig.press("/nothing Esc").chosen().name, "report");
}

#[test]
fn the_cursor_stays_with_the_waiting_tasks_as_they_start() {
    let mut rig = Rig::with(vec![job("5_1-9", "sweep", State::Pending)]);
    rig.press("Right j").lists(vec![
        job("5_1", "sweep", State::Running),
        job("5_2-9", "sweep", State::Pending),
    ]);
    assert_eq!(rig.chosen().id.to_string(), "5_2-9");
    assert_eq!(rig.press("Left").ids(), ["5"]);
}

#[test]
fn filters_and_sorting_arrange_the_rows() {
    let mut rig = Rig::with(queue());
    assert_eq!(rig.ids(), ["11", "12", "13", "9"]);
    assert_eq!(rig.press("/FAILED Enter").ids(), ["12", "9"]);
    assert_eq!(rig.press("/ Space !align Enter").ids(), ["9"]);
    assert_eq!(rig.press("Esc ss").ids(), ["12", "9", "13", "11"]);
    assert_eq!(rig.press("S").ids(), ["11", "13", "9", "12"]);
}

#[test]
fn only_a_y_acts_and_only_on_the_rows_that_were_shown() {
    let mut rig = Rig::with(queue());
    rig.orders();
    assert_eq!(rig.press("c Enter c Esc cn cc").orders(), [""; 0]);
    rig.app
        .update(Message::Input(vec![Event::Paste("cy".into())]));
    assert_eq!(rig.orders(), [""; 0]);
    rig.press("/batch Space !fit Enter *h");
    rig.lists([queue(), vec![job("14", "new", State::Pending)]].concat())
        .orders();
    assert_eq!(rig.press("y").orders(), ["hold 11 12 13"]);
}

#[test]
fn marks_count_only_in_sight_and_an_array_stands_for_its_tasks() {
    let mut rig = Rig::with(queue());
    rig.press("Space Right Space Space /align Enter").orders();
    assert_eq!(rig.press("cy").orders(), ["cancel 12"]);
}

#[test]
fn the_row_of_a_partly_selected_array_acts_on_those_tasks_alone() {
    let mut rig = Rig::empty();
    rig.selection.states = vec![State::Pending];
    rig.lists(queue()).orders();
    assert_eq!(rig.press("cy").orders(), ["cancel 12_9-20"]);
    assert!(rig.screen(80, 24).contains(" 7/20"));
}

#[test]
fn a_value_is_checked_before_the_question() {
    let mut rig = Rig::with(queue());
    rig.orders();
    assert!(
        rig.press("t30 Enter")
            .screen(120, 24)
            .contains("2h30m: 30  ")
    );
    assert!(
        rig.press("m Enter")
            .screen(120, 24)
            .contains("set the time limit of 11 to 30m? [y/N]")
    );
    assert_eq!(rig.press("y").orders(), ["update 11"]);
}

#[test]
fn an_action_under_way_holds_back_the_next_and_the_first_q() {
    let mut rig = Rig::with(queue());
    rig.press("cy").orders();
    assert_eq!(rig.press("cyq").orders(), [""; 0]);
    assert_eq!(rig.press("q").orders(), ["quit"]);
}

#[test]
fn a_caution_needs_a_second_yes() {
    for (key, expected) in [("y", true), ("Enter", false)] {
        let mut rig = Rig::with(queue());
        let (reply, answer) = std::sync::mpsc::channel();
        rig.press("Ry").app.update(Message::Warnings(
            vec!["its log will be overwritten".into()],
            reply,
        ));
        assert!(rig.screen(80, 24).contains("its log will be overwritten"));
        rig.press(key);
        assert_eq!(answer.try_recv(), Ok(expected));
    }
}

#[test]
fn only_the_selected_job_is_loaded_when_it_changes_or_its_page_is_old() {
    let mut rig = Rig::with(queue());
    assert_eq!(rig.orders(), ["load 11"]);
    assert_eq!(
        rig.after(40).lists(queue()).orders(),
        [""; 0],
        "the first question is still open"
    );
    assert_eq!(rig.press("jj").orders(), ["load 13"]);
    assert_eq!(
        rig.loads_page(queue().remove(5))
            .after(10)
            .lists(queue())
            .orders(),
        [""; 0]
    );
    assert_eq!(rig.after(20).lists(queue()).orders(), ["load 13"]);
    assert_eq!(
        rig.after(2)
            .lists(vec![job("13", "report", State::Running)])
            .orders(),
        ["load 13"]
    );
}

#[test]
fn a_late_answer_about_another_job_is_not_shown() {
    let mut rig = Rig::with(queue());
    rig.loads_page(queue().remove(0));
    let key = rig.app.list.key(rig.app.list.rows[0]);
    let number = rig.app.log.number;
    rig.press("j")
        .app
        .update(Message::Page(key, Box::default()));
    rig.app.update(Message::Tail(number, Ok(Tail::default())));
    assert!(rig.app.page.is_none() && rig.app.log.tail.is_none());
}

#[test]
fn a_log_that_is_scrolled_back_stays_put_as_it_grows() {
    let lines = |range: std::ops::Range<u64>| range.map(|number| format!("line {number}."));
    let mut rig = Rig::with(queue());
    rig.loads_page(queue().remove(0))
        .logs(0, lines(0..100))
        .press("l")
        .screen(60, 15);
    let screen = rig.press("kkk").logs(50, lines(50..150)).screen(60, 15);
    assert!(
        screen.contains("line 96.") && !screen.contains("line 97.") && screen.contains("↓ 53"),
        "{screen}"
    );
    assert!(rig.press("g").screen(60, 15).contains("line 50."));
    assert!(
        rig.press("G")
            .logs(60, lines(60..160))
            .screen(60, 15)
            .contains("line 159.")
    );
    assert_eq!(
        rig.press("/77 Enter")
            .screen(60, 15)
            .matches("line ")
            .count(),
        1
    );
}

#[test]
fn a_click_chooses_the_row_under_it() {
    let mut rig = Rig::with(queue());
    let row = rig
        .screen(80, 24)
        .lines()
        .position(|line| line.contains("report"))
        .unwrap() as u16;
    let kind = MouseEventKind::Down(MouseButton::Left);
    rig.app.update(Message::Input(vec![Event::Mouse(MouseEvent {
        kind,
        column: 9,
        row,
        modifiers: KeyModifiers::NONE,
    })]));
    assert_eq!(rig.chosen().name, "report");
}

#[test]
fn a_view_that_is_left_alone_slows_down_until_a_key_or_a_change() {
    let paces = |rig: &mut Rig| -> Vec<u64> {
        let pace = |order| match order {
            Order::Work(Task::Refresh(Refresh::Every(seconds))) => Some(seconds),
            _ => None,
        };
        rig.app.orders.drain(..).filter_map(pace).collect()
    };
    let mut rig = Rig::with(queue());
    assert_eq!(paces(rig.after(110).lists(queue())), [0; 0]);
    assert_eq!(paces(rig.after(10).lists(queue())), [60]);
    assert_eq!(paces(rig.after(60).lists(queue())), [0; 0]);
    assert_eq!(paces(rig.press("j")), [10]);
    assert_eq!(paces(rig.after(120).lists(queue())), [60]);
    let mut changed = queue();
    changed[5].state = State::Pending;
    assert_eq!(paces(rig.after(60).lists(changed)), [10]);
}
