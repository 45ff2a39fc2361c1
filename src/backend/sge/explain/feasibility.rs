//! Whether a job can ever start, and if not, which one change to its request would let it.

use super::{
    capacity::{Capacity, Place},
    rejection::Rejection,
    request::JobRequest,
};
use crate::{
    backend::sge::{
        complex::{Consumed, Kind},
        values,
    },
    model::{
        Job, Reason, hostlist,
        reason::{Limit, LimitScope, Measure, Setting},
        units,
    },
};

const MEGABYTE: u64 = 1 << 20;
/// The state letters of a queue instance that takes no jobs until an administrator acts.
const OUT_OF_SERVICE: [char; 6] = ['u', 'E', 'c', 'o', 'd', 's'];
const BY_CALENDAR: [char; 2] = ['C', 'D'];

/// One job's request, with the queue instances that it may use.
pub struct Feasibility<'a> {
    capacity: &'a Capacity,
    pub request: JobRequest,
    places: Vec<Place<'a>>,
    rejections: Vec<&'a Rejection>,
}

/// The greatest number below `asked` that fits, by binary search. It is `None` if `asked` fits or
/// if 1 does not.
fn largest(asked: u64, fits: impl Fn(u64) -> bool) -> Option<u64> {
    let mut good = 1;
    let mut bad = asked;
    if asked <= 1 || !fits(good) || fits(asked) {
        return None;
    }
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        if fits(middle) {
            good = middle
        } else {
            bad = middle
        }
    }
    Some(good)
}

fn over(owner: String, setting: Setting, measure: Measure, asked: u64, allowed: u64) -> Reason {
    Reason::Limit(Box::new(Limit {
        asked: Some(asked),
        allowed: Some(allowed),
        ..Limit::new(owner, setting, measure, LimitScope::Job)
    }))
}

impl<'a> Feasibility<'a> {
    pub fn new(
        capacity: &'a Capacity,
        request: JobRequest,
        rejections: Vec<&'a Rejection>,
    ) -> Feasibility<'a> {
        Feasibility {
            capacity,
            places: capacity.places(&request),
            request,
            rejections,
        }
    }

    /// The places that the scheduler has not rejected. A rejection is ignored if `request` changes
    /// a resource that it is about.
    fn open_to(&self, request: &JobRequest) -> Vec<Place<'a>> {
        let is_unchanged =
            |name: &String| request.requests.get(name) == self.request.requests.get(name);
        let still_valid: Vec<_> = self
            .rejections
            .iter()
            .filter(|it| it.resources.iter().all(is_unchanged))
            .collect();
        self.places
            .iter()
            .filter(|place| !still_valid.iter().any(|it| it.holds_for(place)))
            .copied()
            .collect()
    }

    pub fn fits(&self, request: &JobRequest) -> bool {
        self.capacity.fits(request, &self.open_to(request))
    }

    /// Whether its queues have no slots at all. That may be temporary: a site may add hosts on
    /// demand, or open a queue by giving it slots.
    pub fn has_no_slots(&self) -> bool {
        self.places.iter().all(|place| place.instance.slots == 0)
    }

    /// Whether a job runs on any host that could take this one.
    pub fn is_busy(&self) -> bool {
        self.open_to(&self.request).iter().any(|place| {
            place
                .host
                .instances
                .iter()
                .any(|instance| instance.used > 0)
        })
    }

    /// Whether the job needs more than about 95% of a host's memory to be free. The operating
    /// system always uses some, so the job may never start.
    pub fn needs_all_memory(&self) -> bool {
        let with_margin = |name: &str| {
            let bytes = values::quantity(self.request.requests.get(name)?)?;
            Some((name.to_string(), (bytes * 1.05).to_string()))
        };
        !self.fits(
            &self
                .request
                .with(self.free_memory_requests().filter_map(with_margin)),
        )
    }

    /// The names of the job's memory requests that are compared with a load value.
    fn free_memory_requests(&self) -> impl Iterator<Item = &'static str> {
        let is_only_reported = |name: &&str| {
            self.capacity
                .counting
                .get(name)
                .is_none_or(|it| !it.is_consumable())
        };
        ["mem_free", "virtual_free"]
            .into_iter()
            .filter(is_only_reported)
            .filter(|it| self.request.requests.get(it).is_some())
    }

    /// The pending reason, if the job fits only in queue instances that are closed.
    pub fn closed_reason(&self) -> Option<Reason> {
        let places = self.open_to(&self.request);
        let fits_without = |letters: &[char]| {
            let open: Vec<Place> = places
                .iter()
                .filter(|it| !it.instance.letters.contains(letters))
                .copied()
                .collect();
            self.capacity.fits(&self.request, &open)
        };
        if fits_without(&[&OUT_OF_SERVICE[..], &BY_CALENDAR].concat()) || !fits_without(&[]) {
            return None;
        }
        let is_closed = |place: &&Place| place.instance.letters.contains(OUT_OF_SERVICE);
        if fits_without(&OUT_OF_SERVICE) {
            Some(Reason::Unknown(
                "a calendar has closed the queues that could take it".into(),
            ))
        } else if self.places.iter().all(|place| is_closed(&place)) {
            Some(Reason::QueueClosed)
        } else {
            let one_slot = JobRequest {
                slots: 1,
                ..self.request.clone()
            };
            let needed = places
                .iter()
                .filter(is_closed)
                .filter(|place| self.capacity.fits(&one_slot, &[**place]));
            let names = needed.map(|place| place.host.name.as_str());
            Some(Reason::NodesUnavailable(hostlist::fold(names)))
        }
    }

    /// The pending reason for a job that does not fit. It names the one request to change, if there
    /// is one.
    pub fn unsatisfiable_reason(&self, job: &Job) -> Reason {
        self.too_long()
            .or_else(|| self.too_much_memory(job))
            .or_else(|| self.too_many_slots())
            .or_else(|| self.one_request())
            .unwrap_or_else(|| self.no_place())
    }

    fn fits_without_quotas(&self) -> bool {
        self.fits(&JobRequest {
            ignores_quotas: true,
            ..self.request.clone()
        })
    }

    /// The owner of the limit: the quota if the job fits without quotas, and else `otherwise`.
    fn owner(&self, otherwise: String) -> String {
        if self.fits_without_quotas() {
            "the site's quota".into()
        } else {
            otherwise
        }
    }

    fn too_long(&self) -> Option<Reason> {
        let own = |name: &&str| self.request.requests.get(name).is_some();
        let names: Vec<&str> = ["h_rt", "s_rt"].into_iter().filter(own).collect();
        let asked = values::time_limit(self.request.requests.get(names.first()?)?).seconds()?;
        let with_time_limit = |seconds: u64| {
            self.request.with(
                names
                    .iter()
                    .map(|name| (name.to_string(), seconds.to_string())),
            )
        };
        let allowed = largest(asked, |seconds| self.fits(&with_time_limit(seconds)))?;
        let has_that_limit = |place: &&Place| place.instance.time_limit.seconds() == Some(allowed);
        let owner = match self.places.iter().find(has_that_limit) {
            Some(place) => format!("queue {}", place.instance.queue),
            None if allowed + 1 == asked => return None,
            None => "the site".into(),
        };
        Some(over(
            self.owner(owner),
            Setting::Queue,
            Measure::Time,
            asked,
            allowed,
        ))
    }

    fn too_much_memory(&self, job: &Job) -> Option<Reason> {
        let reported = self
            .free_memory_requests()
            .filter_map(|name| values::size(self.request.requests.get(name)?));
        let asked = job.memory_bytes.max(reported.max())?;
        let with = |megabytes: u64| {
            self.request
                .with_memory(megabytes * MEGABYTE, &self.capacity.counting)
        };
        let allowed = largest(asked.div_ceil(MEGABYTE), |megabytes| {
            self.fits(&with(megabytes))
        })? * MEGABYTE;
        if self.free_memory_requests().next().is_some() {
            // All of a host's memory is never free, so that figure would be bad advice.
            let asked = units::size(asked);
            let allowed = units::size(allowed);
            let why = format!("it asks for {asked} of memory, and the largest host has {allowed}");
            return Some(Reason::Unsatisfiable(Setting::Other, why));
        }
        Some(over(
            self.owner("the largest host".into()),
            Setting::Other,
            Measure::Memory,
            asked,
            allowed,
        ))
    }

    fn too_many_slots(&self) -> Option<Reason> {
        let environment = self.request.requester.environment.as_ref()?;
        let asked = self.request.slots.into();
        let with = |slots: u64| {
            self.request
                .with_slots(slots as u32, &self.capacity.counting)
        };
        let allowed = largest(asked, |slots| self.fits(&with(slots)))?;
        let owner = self.owner(format!("parallel environment {environment}"));
        Some(over(owner, Setting::Other, Measure::Cpus, asked, allowed))
    }

    /// The pending reason, if the job would fit without one of its `-l` requests.
    fn one_request(&self) -> Option<Reason> {
        let request = &self.request;
        let (name, value) = request
            .requests
            .0
            .iter()
            .find(|(name, _)| self.fits(&request.without(|it| it == name)))?;
        let resource = self
            .capacity
            .counting
            .get(name)
            .filter(|it| it.is_upper_bound && it.kind != Kind::Time);
        let offer = resource.and_then(|resource| {
            let times = f64::from(if resource.consumed == Consumed::PerSlot {
                request.slots
            } else {
                1
            });
            let asked = (resource.amount(value)? * times - 0.01).ceil() as u64;
            let with =
                |total: u64| request.with([(name.clone(), (total as f64 / times).to_string())]);
            let most = largest(asked, |total| self.fits(&with(total)))?;
            let most = if resource.kind == Kind::Size {
                units::size(most)
            } else {
                most.to_string()
            };
            let each = if times > 1.0 {
                format!(" for each of {times} slots")
            } else {
                String::new()
            };
            Some(format!("{each}, and hosts offer only {most}"))
        });
        let lack = offer.unwrap_or_else(|| ", which no host of its queues offers".into());
        let why = if self.fits_without_quotas() {
            format!("it asks for {name}={value}, which is more than the site's quota allows")
        } else {
            format!("it asks for {name}={value}{lack}")
        };
        Some(Reason::Unsatisfiable(Setting::Other, why))
    }

    fn no_place(&self) -> Reason {
        let request = &self.request;
        let forced: Option<Vec<_>> = self
            .places
            .iter()
            .map(|it| self.capacity.missing_request(request, it))
            .collect();
        let lacks_environment = self
            .places
            .iter()
            .all(|place| Capacity::lacks_environment(place, &request.requester));
        let why = match (forced.as_deref(), &request.requester.environment) {
            (Some([resource, ..]), _) => format!(
                "it does not ask for {}, which the site requires",
                resource.name
            ),
            (_, Some(name)) if lacks_environment => {
                format!("none of its queues has the parallel environment {name}")
            }
            _ if self.fits_without_quotas() => {
                "it asks for more than the site's quota allows".into()
            }
            _ => "no queue could take it, even on an empty cluster".into(),
        };
        let lacks_memory = forced
            .iter()
            .flatten()
            .take(1)
            .any(|resource| self.capacity.counting.is_memory(&resource.name));
        Reason::Unsatisfiable(
            if lacks_memory {
                Setting::Memory
            } else {
                Setting::Other
            },
            why,
        )
    }
}
