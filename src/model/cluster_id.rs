//! The identity of a cluster.

use std::ops::Deref;

/// One of the clusters in use. Every record has one, so it is only a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClusterId(&'static Identity);

#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    /// The cluster's unique name, which is also the prefix of its ids. By default it is the kind.
    pub label: &'static str,
    /// The name of its kind of scheduler, such as `slurm`.
    pub kind: &'static str,
    /// Whether this machine's commands reach it only with an option, as with Slurm's `--clusters`.
    pub is_neighbour: bool,
}

impl Deref for ClusterId {
    type Target = Identity;

    fn deref(&self) -> &Identity {
        self.0
    }
}

impl Default for ClusterId {
    fn default() -> ClusterId {
        ClusterId(&Identity {
            label: "",
            kind: "",
            is_neighbour: false,
        })
    }
}

impl ClusterId {
    pub fn new(label: &'static str, kind: &'static str) -> ClusterId {
        ClusterId(Box::leak(Box::new(Identity {
            label,
            kind,
            is_neighbour: false,
        })))
    }

    pub fn as_neighbour(self) -> ClusterId {
        ClusterId(Box::leak(Box::new(Identity {
            is_neighbour: true,
            ..*self.0
        })))
    }

    /// Whether it has a name of its own, which `--cluster` takes.
    pub fn is_named(self) -> bool {
        self.label != self.kind
    }

    /// The value of the key `cluster`: its own name, or else the one that the scheduler gives.
    pub fn name_or(self, native: &str) -> &str {
        if self.is_named() { self.label } else { native }
    }

    /// The cluster as receipts name it. The default cluster has the same name there with
    /// and without `--cluster`.
    pub fn in_receipts(self) -> &'static str {
        if self.is_neighbour {
            self.label
        } else {
            self.kind
        }
    }
}
