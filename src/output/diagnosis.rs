//! A diagnosis, as columns and as text for a page.

use super::{Column, Value, View, job, sheet::Sheet, style};
use crate::model::{
    Job,
    details::{Diagnosis, Outlook},
    units,
};

type C = Column<Job>;

fn of(job: &Job) -> Option<&Diagnosis> {
    job.details().diagnosis.as_ref()
}

pub static VIEW: View<Job> = View {
    columns: &[&[
        job::SCHEDULER,
        job::ID,
        job::NAME,
        job::STATE,
        job::CAUSE,
        C::key("outlook", |job, _| {
            of(job).map_or(Value::Null, |found| Value::text(found.outlook.name()))
        }),
        C::key("explanation", |job, _| {
            of(job).map_or(Value::Null, |found| Value::text(&found.explanation))
        })
        .cut(20),
        C::key("fix", |job, _| {
            of(job)
                .and_then(|found| found.fix.as_deref())
                .map_or(Value::Null, Value::text)
        }),
        C::key("inferred", |job, _| Value::Bool(job.reason.is_inferred())),
        C::key("help", |job, _| {
            of(job)
                .and_then(|found| found.help.as_deref())
                .map_or(Value::Null, Value::text)
        }),
        C::key("support", |job, _| {
            of(job)
                .and_then(|found| found.support.as_deref())
                .map_or(Value::Null, Value::text)
        }),
        C::nested("notes", |job, _| {
            Value::list(of(job).map_or(&[][..], |found| &found.notes))
        }),
        C::nested("log_tail", |job, _| {
            Value::list(
                job.details()
                    .log_tail
                    .as_ref()
                    .map_or(&[][..], |tail| &tail.lines),
            )
        }),
        C::key("cluster", |job, _| Value::text(&*job.cluster_name)),
    ]],
    table: &["id", "name", "state", "explanation", "fix"],
};

/// `12_3-9 (align, 7 tasks)`.
pub fn subject(job: &Job) -> String {
    let count = job
        .tally
        .iter()
        .map(|(_, count)| count)
        .sum::<u64>()
        .max(job.count());
    let tasks = if count > 1 {
        format!(", {}", units::count(count, "task"))
    } else {
        String::new()
    };
    format!("{} ({}{tasks})", job.id, job.name)
}

/// A job that will start anyway needs no fix, though there may be a way to have it start sooner.
pub fn fix_label(diagnosis: &Diagnosis) -> &'static str {
    if diagnosis.outlook == Outlook::WillStart {
        "to start sooner:"
    } else {
        "fix:"
    }
}

pub fn write(sheet: &mut Sheet, subject: &str, job: &Job) {
    let Some(diagnosis) = of(job) else { return };
    let colour = if diagnosis.outlook == Outlook::NeverStarts {
        style::BAD
    } else {
        style::of_state(job.state)
    };
    sheet.sentence(
        0,
        (subject, colour.bold()),
        &format!(" {}", diagnosis.explanation),
    );
    for note in &diagnosis.notes {
        sheet.sentence(2, ("", style::PLAIN), note);
    }
    if let Some(tail) = job
        .details()
        .log_tail
        .as_ref()
        .filter(|tail| !tail.lines.is_empty())
    {
        let guess = if tail.guessed {
            ", found by its name"
        } else {
            ""
        };
        sheet.line(&[(&format!("  the end of {}{guess}:", tail.path), style::QUIET)]);
        for line in &tail.lines {
            sheet.line(&[
                ("  | ", style::QUIET),
                (&crate::ui::text::cut(line, 300), style::PLAIN),
            ]);
        }
    }
    if let Some(fix) = &diagnosis.fix {
        labelled_line(sheet, fix_label(diagnosis), fix);
    }
    if let Some(link) = &diagnosis.help {
        labelled_line(sheet, "help:", link);
    }
}

/// Ends a page with the site's support address, if one of these jobs has a problem.
pub fn write_support(sheet: &mut Sheet, jobs: &[Job]) {
    if let Some(address) = jobs.iter().find_map(|job| of(job)?.support.as_ref()) {
        sheet.gap();
        sheet.line(&[
            ("support:", style::ACCENT),
            (" ", style::PLAIN),
            (address, style::PLAIN),
        ]);
    }
}

fn labelled_line(sheet: &mut Sheet, label: &str, text: &str) {
    sheet.line(&[
        ("  ", style::PLAIN),
        (label, style::ACCENT),
        (" ", style::PLAIN),
        (text, style::PLAIN),
    ]);
}
