//! The worker threads, which wait for schedulers and files. They are independent and never joined.

mod page;
mod poll;
mod tail;

use std::{
    sync::mpsc::{self, Sender},
    thread,
    time::Duration,
};

pub use self::{page::has_error_log, tail::tail_for_client};
use super::message::{Inventory, Message, PageRequest, Refresh, Task};
use crate::{
    action::{Plan, refuse_in_demo},
    backend::Partial,
    clusters::{Cluster, Clusters},
    error::{Error, Result},
    model::{Action, Fields, IdSpec, Outcome, Selection},
    output::{Format, node},
    parallel::both,
    request,
};

pub struct Workers {
    clusters: &'static Clusters,
    selection: Selection,
    sender: Sender<Message>,
    poller: Sender<Refresh>,
    page_loader: Sender<PageRequest>,
    /// Dropping it ends the thread that follows a log.
    follower: Option<Sender<()>>,
}

impl Workers {
    pub fn start(
        clusters: &'static Clusters,
        selection: Selection,
        fields: Fields,
        interval: Duration,
        sender: Sender<Message>,
    ) -> Workers {
        let (poller, refreshes) = mpsc::channel();
        let poll = poll::Poller::new(clusters, selection.clone(), fields, interval);
        let snapshots = sender.clone();
        thread::spawn(move || poll.run(&refreshes, &snapshots));

        let (page_loader, page_requests) = mpsc::channel();
        let pages = sender.clone();
        thread::spawn(move || page::run(clusters, &page_requests, &pages));
        Workers {
            clusters,
            selection,
            sender,
            poller,
            page_loader,
            follower: None,
        }
    }

    pub fn take(&mut self, task: Task) {
        let clusters = self.clusters;
        let sender = self.sender.clone();
        match task {
            Task::Refresh(request) => {
                let _ = self.poller.send(request);
            }
            Task::LoadPage(request) => {
                let _ = self.page_loader.send(request);
            }
            Task::Follow(_, None) => self.follower = None,
            Task::Follow(number, Some((job, stream))) => {
                let (stop, held) = mpsc::channel();
                self.follower = Some(stop);
                thread::spawn(move || {
                    let report = |tail| drop(sender.send(Message::Tail(number, tail)));
                    match clusters
                        .labelled(job.cluster.label)
                        .and_then(Cluster::remote)
                    {
                        Some(remote) => tail::run_remote(remote, &job, stream, &held, report),
                        None => tail::run(&*clusters.machine, &job, stream, &held, report),
                    }
                });
            }
            Task::Inventory => {
                thread::spawn(move || {
                    let _ = sender.send(Message::Inventory(inventory(clusters)));
                });
            }
            Task::Act(action, ids) => {
                // A requeue must also reach ended jobs, so it uses the selection only if that names states.
                let filter = Some(self.selection.clone())
                    .filter(|own| action != Action::Requeue || !own.states.is_empty());
                thread::spawn(move || {
                    let outcomes = act(clusters, action, &ids, filter.as_ref(), &sender);
                    let _ = sender.send(Message::Acted(outcomes));
                });
            }
        }
    }
}

fn act(
    clusters: &Clusters,
    action: Action,
    ids: &[IdSpec],
    filter: Option<&Selection>,
    sender: &Sender<Message>,
) -> Result<Vec<Outcome>> {
    refuse_in_demo(&*clusters.machine, action.name())?;
    let plan = Plan::new(clusters, action, ids, filter)?;
    let warnings: Vec<String> = plan
        .warnings()
        .into_iter()
        .map(|warning| warning.text)
        .collect();
    if !warnings.is_empty() {
        let (reply, answer) = mpsc::channel();
        let _ = sender.send(Message::Warnings(warnings, reply));
        if answer.recv() != Ok(true) {
            return Err(Error::refused("nothing was done"));
        }
    }
    Ok(request::carry_out(clusters, plan))
}

fn inventory(clusters: &Clusters) -> Inventory {
    let (mut queues, mut nodes) = both(
        || {
            clusters
                .gather(|cluster| cluster.queues())
                .unwrap_or_else(Partial::failed)
        },
        || {
            clusters
                .gather(|cluster| cluster.nodes())
                .unwrap_or_else(Partial::failed)
        },
    );
    let failure = queues.failures.pop().or(nodes.failures.pop());
    let nodes: Vec<node::Row> = nodes.items.into_iter().map(node::Row::from).collect();
    let nodes = node::fold(
        &nodes,
        &node::VIEW.layout(Format::Table),
        &clusters.machine.viewer(),
    );
    Inventory {
        updated_at: clusters.machine.now(),
        queues: queues.items,
        nodes,
        failure,
    }
}
