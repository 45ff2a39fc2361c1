//! What this program and its copy on a remote cluster send to each other.
//!
//! Each message is one line of JSON. The client sends a `Message`, and the server answers with any
//! number of frames and then one reply. The server's lines start with a mark, so that banners and
//! other output of a login can be skipped.

use std::{ffi::OsString, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::{
    backend::{Query, Target},
    model::{Action, Fields, Job, Selection, log::Stream, summary::Field, time::ZoneName},
};

/// Two releases work together if they have the same number. Raise it when a message changes its
/// meaning, or when a field without a default is added. `Frame::Hello` must never change.
pub const PROTOCOL: u32 = 1;

pub const FRAME_MARK: &str = "\x1ejobs:";
pub const REPLY_MARK: &str = "\x1ejobs=";

/// How the user sees the cluster.
#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    /// The user's name for the cluster.
    pub label: String,
    pub kind: String,
    /// The start of a command in a hint.
    pub program: String,
    pub zone: ZoneName,
    pub timeout: Duration,
    pub is_verbose: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Message {
    pub client: Client,
    /// Whether cached replies of native commands are to be forgotten first.
    pub is_fresh: bool,
    pub is_dry_run: bool,
    pub request: Request,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    List(Query),
    Load(Vec<Job>, Fields),
    Lag,
    Doctor,
    Nodes,
    Queues,
    Reservations,
    QueueNames,
    NodeNames,
    /// The limits of this user, or else of the one who has logged in.
    Limits(Option<String>),
    Warnings(Action, Vec<Target>),
    Act(Action, Vec<Target>),
    ReportsLateCancel,
    Endings(Vec<Job>),
    /// Everything about these jobs, as for `show`.
    LoadAll(Vec<Job>),
    /// The diagnoses of `why`.
    Cases {
        jobs: Vec<Job>,
        is_complete: bool,
    },
    DropMended {
        jobs: Vec<Job>,
        keeps_one: bool,
    },
    Summary {
        selection: Selection,
        by: Vec<Field>,
        listed: Vec<Job>,
    },
    /// The end of a log, unless it still has this checksum.
    Tail {
        job: Box<Job>,
        stream: Stream,
        checksum: Option<u32>,
    },
    HasErrorLog(Box<Job>),
    /// A whole command line. Its output comes in frames, and the reply is its exit code.
    Run {
        forwarded: Forwarded,
        arguments: Vec<OsString>,
        stdin: Bytes,
    },
}

/// What a forwarded command needs to know in addition to its arguments.
#[derive(Clone, Serialize, Deserialize)]
pub struct Forwarded {
    pub client: Client,
    /// If the script of `submit` is a file of the client, its length. It comes first on stdin.
    pub sent_script_bytes: Option<u64>,
    /// Whether a dry run prints only its `Prospect`, as JSON.
    pub wants_prospect: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Frame {
    /// The login has worked. A shell script sends this frame and the next four.
    LoggedIn,
    /// The output of `uname -sm`.
    System(String),
    /// A program that is on the `PATH`.
    Found(String),
    NotInstalled,
    Done,
    Hello(Hello),
    /// The server is still working on the request.
    Busy,
    /// A line for stderr.
    Say {
        label: String,
        text: String,
    },
    Warning(String),
    Output(Stream, Bytes),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub version: String,
    pub user: String,
}

/// Bytes that travel as base64.
#[derive(Default)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Bytes, D::Error> {
        let text = String::deserialize(from)?;
        BASE64_STANDARD
            .decode(text)
            .map(Bytes)
            .map_err(D::Error::custom)
    }
}
