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

use super::message::{Cluster, Message, Refresh, Task};
use crate::{
    action::{Plan, refuse_in_demo},
    backend::Partial,
    clusters::Site,
    error::{Error, Result},
    model::{Action, IdSpec, Outcome, Selection},
    output::{Format, node},
    parallel::both,
};

pub struct Workers {
    site: &'static Site,
    selection: Selection,
    post: Sender<Message>,
    poller: Sender<Refresh>,
    examiner: Sender<examine::Subject>,
    /// Dropping it ends the thread that follows a log.
    follower: Option<Sender<()>>,
}

impl Workers {
    pub fn start(
        site: &'static Site,
        selection: Selection,
        full: bool,
        interval: Duration,
        post: Sender<Message>,
    ) -> Workers {
        let ((poller, wishes), (examiner, subjects)) = (mpsc::channel(), mpsc::channel());
        let (poll, boards, pages) =
            (poll::Poller::new(site, selection.clone(), full, interval), post.clone(), post.clone());
        thread::spawn(move || poll.run(&wishes, &boards));
        thread::spawn(move || examine::run(site, &subjects, &pages));
        Workers { site, selection, post, poller, examiner, follower: None }
    }

    pub fn take(&mut self, task: Task) {
        let (site, post) = (self.site, self.post.clone());
        match task {
            Task::Refresh(wish) => drop(self.poller.send(wish).ok()),
            Task::Examine(key, id, job) => drop(self.examiner.send((key, id, job))),
            Task::Follow(_, None) => self.follower = None,
            Task::Follow(number, Some((job, stream))) => {
                let (leash, held) = mpsc::channel();
                self.follower = Some(leash);
                thread::spawn(move || {
                    tail::run(&site.host, &job, stream, &held, |tail| drop(post.send(Message::Tail(number, tail))))
                });
            }
            Task::Cluster => drop(thread::spawn(move || drop(post.send(Message::Cluster(cluster(site)))))),
            Task::Act(action, ids) => {
                // Without a filter, a job that has ended can be run again.
                let filter =
                    Some(self.selection.clone()).filter(|own| action != Action::Requeue || !own.states.is_empty());
                thread::spawn(move || drop(post.send(Message::Acted(act(site, action, &ids, filter.as_ref(), &post)))));
            }
        }
    }
}

fn act(
    site: &Site,
    action: Action,
    ids: &[IdSpec],
    filter: Option<&Selection>,
    post: &Sender<Message>,
) -> Result<Vec<Outcome>> {
    refuse_in_demo(&site.host, action.name())?;
    let plan = Plan::new(site, action, ids, filter)?;
    let cautions: Vec<String> = plan.cautions().into_iter().map(|caution| caution.text).collect();
    if !cautions.is_empty() {
        let (reply, answer) = mpsc::channel();
        let _ = post.send(Message::Cautions(cautions, reply));
        if answer.recv() != Ok(true) {
            return Err(Error::refused("nothing was done"));
        }
    }
    Ok(plan.carry_out())
}

fn cluster(site: &Site) -> Cluster {
    fn parts<T>(answer: Result<Partial<T>>) -> (Vec<T>, Option<Error>) {
        answer.map_or_else(|error| (Vec::new(), Some(error)), |mut found| (found.items, found.failures.pop()))
    }
    let ((queues, one), (nodes, other)) =
        both(|| parts(site.gather(|own| own.queues())), || parts(site.gather(|own| own.nodes())));
    let nodes: Vec<node::Row> = nodes.into_iter().map(node::Row::from).collect();
    let nodes = node::fold(&nodes, &node::VIEW.layout(Format::Table), &site.host.viewer());
    Cluster { heard_at: site.host.now(), queues, nodes, failure: one.or(other) }
}
