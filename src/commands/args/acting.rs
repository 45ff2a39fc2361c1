//! The arguments that all actions share, and the confirmation before an action.

use super::{ids, selecting::Filters};
use crate::{
    action,
    action::Plan,
    commands::Context,
    error::{Error, Exit, Result},
    model::{Action, IdSpec, Job, Outcome, Selection, rollup, units},
    output,
    output::{Format, Layout},
    program, request,
};

const IDS_HELP: &str = "The jobs: 12, 12_3, 12_3-9, or last for your newest job. Use - to read ids from stdin, one \
    on each line. With filters instead of ids, the command lists the jobs and asks first";

#[derive(clap::Args)]
#[command(mut_arg("ids", |ids| ids.help(IDS_HELP)))]
pub struct Acting {
    #[command(flatten)]
    ids: ids::Ids,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Args)]
pub struct Consent {
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    /// Print what would be done, and do nothing
    #[arg(long)]
    dry_run: bool,
}

impl Acting {
    pub fn perform(&self, cx: &Context, action: Action) -> Result<Exit> {
        let name = program::name();
        match (self.ids.is_empty(), self.filters.is_empty()) {
            (true, true) => Err(Error::usage("no job was given")
                .hint("give ids, or a filter such as --state pending")),
            (false, false) if self.filters.names_a_signal() => {
                Err(Error::usage("-s selects by state, and sends no signal")
                    .hint(format!("use '{name} kill ID --signal NAME'")))
            }
            (false, false) => Err(
                Error::usage("an action takes ids or filters, not both").hint(format!(
                    "pipe '{name} ls ID FILTERS --ids' into it, with - for the ids"
                )),
            ),
            (false, true) => {
                self.ids.refuse_name(&[])?;
                let ids = ids::read_for_action(cx, &self.ids.words())?;
                self.consent.perform(cx, action, &ids)
            }
            (true, false) => self.by_filter(cx, action, &self.filters.selection(cx, true)?),
        }
    }

    fn by_filter(&self, cx: &Context, action: Action, selection: &Selection) -> Result<Exit> {
        let coded = selection
            .native_states
            .iter()
            .flat_map(|code| cx.clusters.states_of(code));
        if let Some(state) = selection
            .states
            .iter()
            .copied()
            .chain(coded)
            .find(|state| state.is_ending())
        {
            return Err(Error::usage(format!(
                "a filter acts on active jobs, and {state} ones have ended"
            ))
            .hint("name them by id"));
        }
        self.consent.check(cx, &action)?;
        let found = cx.clusters.select(selection, action::fields(&action))?;
        let exit = cx.ui.errors(&found.errors());
        let jobs = action::candidates(&action, found.jobs);
        if jobs.is_empty() {
            cx.ui
                .note(&format!("the filter matches no job to {}", action.name()));
            return self.consent.print(cx, &[]).map(|_| exit);
        }
        let ids: Vec<IdSpec> = rollup::groups(&jobs)
            .map(|records| (&rollup::row_id(records)).into())
            .collect();
        if !self.consent.yes && !self.consent.dry_run {
            let count = units::count(jobs.iter().map(Job::count).sum(), "job");
            let view = self.filters.job_view();
            cx.ui.show(
                &view
                    .layout(Format::Table)
                    .for_question(&rollup::roll_up(jobs), &cx.machine.viewer()),
            );
            confirm(
                cx,
                &format!("{} {count}?", action.name()),
                &format!("the filter matches {count}"),
            )?;
        }
        Ok(self
            .consent
            .carry_out(cx, Plan::new(&cx.clusters, action, &ids, Some(selection))?)?
            .max(exit))
    }
}

impl Consent {
    /// Applies the action to these ids, and prints an outcome for each.
    pub fn perform(&self, cx: &Context, action: Action, ids: &[IdSpec]) -> Result<Exit> {
        self.check(cx, &action)?;
        self.carry_out(cx, Plan::new(&cx.clusters, action, ids, None)?)
    }

    fn check(&self, cx: &Context, action: &Action) -> Result<()> {
        if self.dry_run {
            Ok(())
        } else {
            action::refuse_in_demo(&*cx.machine, action.name())
        }
    }

    fn carry_out(&self, cx: &Context, plan: Plan) -> Result<Exit> {
        let warnings = plan.warnings();
        for warning in &warnings {
            cx.ui.warning(&warning.text);
        }
        let must_ask = warnings
            .iter()
            .any(|warning| warning.destructive || cx.ui.can_ask());
        if must_ask && !self.yes && !self.dry_run {
            confirm(cx, "go on?", "this cannot be undone")?;
        }
        let outcomes = if self.dry_run {
            plan.dry_run()
        } else {
            request::carry_out(&cx.clusters, plan)
        };
        self.print(cx, &outcomes)
    }

    fn print(&self, cx: &Context, outcomes: &[Outcome]) -> Result<Exit> {
        let layout = Layout {
            header: cx.format != Format::Table,
            ..output::outcome::VIEW.layout(cx.format)
        };
        let exit = outcomes
            .iter()
            .map(|outcome| outcome.kind.exit())
            .max()
            .unwrap_or_default();
        // The exit code reports what happened to the jobs, even if printing failed.
        Ok(cx
            .ui
            .report_if_failed(layout.print(outcomes, &cx.machine.viewer()))
            .max(exit))
    }
}

/// Returns an error unless the user says yes. `without_terminal` explains why a yes is needed.
fn confirm(cx: &Context, question: &str, without_terminal: &str) -> Result<()> {
    if !cx.ui.can_ask() {
        return Err(Error::usage(format!(
            "{without_terminal}, and there is no terminal to ask on"
        ))
        .hint("add --yes to go ahead, or --dry-run to look first"));
    }
    if cx.ui.confirm(question) {
        Ok(())
    } else {
        Err(Error::refused("nothing was done"))
    }
}
