//! The threads that wait for schedulers and files. None waits for another, and none is waited for at the end.

mod examine;
mod poll;
mod tail;

use std::{
    sync::mpsc::{
        Sender, {self},
    },
    thread,
    time::Duration,
};

use super::message::{Inventory, Message, Refresh, Task};
use crate::{
    action::{Plan, refuse_in_demo},
    backend::Partial,
    clusters::Clusters,
    error::{Error, Result},
    model::{Action, Fields, IdSpec, Outcome, Selection},
    output::{Format, node},
    parallel::both,
};

pub struct Workers {
    clusters: &'static Clusters,
    selection: Selection,
    post: Sender<Message>,
    poller: Sender<Refresh>,
    examiner: Sender<examine::Subject>,
    /// Dropping it ends the thread that follows a log.
    follower: Option<Sender<()>>,
}

impl Workers {
    pub fn start(
        clusters: &'static Clusters,
        selection: Selection,
        fields: Fields,
        interval: Duration,
        post: Sender<Message>,
    ) -> Workers {
        let ((poller, requests), (examiner, subjects)) = (mpsc::channel(), mpsc::channel());
        let (poll, snapshots, pages) = (
            poll::Poller::new(clusters, selection.clone(), fields, interval),
            post.clone(),
            post.clone(),
        );
        thread::spawn(move || poll.run(&requests, &snapshots));
        thread::spawn(move || examine::run(clusters, &subjects, &pages));
        Workers {
            clusters,
            selection,
            post,
            poller,
            examiner,
            follower: None,
        }
    }

    pub fn take(&mut self, task: Task) {
        let (clusters, post) = (self.clusters, self.post.clone());
        match task {
            Task::Refresh(request) => drop(self.poller.send(request).ok()),
            Task::Examine(key, id, job) => drop(self.examiner.send((key, id, job))),
            Task::Follow(_, None) => self.follower = None,
            Task::Follow(number, Some((job, stream))) => {
                let (stop, held) = mpsc::channel();
                self.follower = Some(stop);
                thread::spawn(move || {
                    tail::run(&*clusters.machine, &job, stream, &held, |tail| {
                        drop(post.send(Message::Tail(number, tail)))
                    })
                });
            }
            Task::Inventory => drop(thread::spawn(move || {
                drop(post.send(Message::Inventory(inventory(clusters))))
            })),
            Task::Act(action, ids) => {
                // Without a filter, a job that has ended can be run again.
                let filter = Some(self.selection.clone())
                    .filter(|own| action != Action::Requeue || !own.states.is_empty());
                thread::spawn(move || {
                    drop(post.send(Message::Acted(act(
                        clusters,
                        action,
                        &ids,
                        filter.as_ref(),
                        &post,
                    ))))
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
    post: &Sender<Message>,
) -> Result<Vec<Outcome>> {
    refuse_in_demo(&*clusters.machine, action.name())?;
    let plan = Plan::new(clusters, action, ids, filter)?;
    let cautions: Vec<String> = plan
        .cautions()
        .into_iter()
        .map(|caution| caution.text)
        .collect();
    if !cautions.is_empty() {
        let (reply, answer) = mpsc::channel();
        let _ = post.send(Message::Cautions(cautions, reply));
        if answer.recv() != Ok(true) {
            return Err(Error::refused("nothing was done"));
        }
    }
    Ok(plan.carry_out())
}

fn inventory(clusters: &Clusters) -> Inventory {
    fn parts<T>(answer: Result<Partial<T>>) -> (Vec<T>, Option<Error>) {
        answer.map_or_else(
            |error| (Vec::new(), Some(error)),
            |mut found| (found.items, found.failures.pop()),
        )
    }
    let ((queues, one), (nodes, other)) = both(
        || parts(clusters.gather(|own| own.queues())),
        || parts(clusters.gather(|own| own.nodes())),
    );
    let nodes: Vec<node::Row> = nodes.into_iter().map(node::Row::from).collect();
    let nodes = node::fold(
        &nodes,
        &node::VIEW.layout(Format::Table),
        &clusters.machine.viewer(),
    );
    Inventory {
        heard_at: clusters.machine.now(),
        queues,
        nodes,
        failure: one.or(other),
    }
}
