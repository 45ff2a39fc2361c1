//! Whether a job can ever start, and if not, which one change to its request would let it.

use super::{
    capacity::{Capacity, Place},
    demand::Demand,
    objection::Objection,
};
use crate::model::{
    Finding, Job,
    finding::{Limit, Measure, Reach, Setting},
    hosts, units,
};
use crate::scheduler::sge::{
    complex::{Consumed, Kind},
    values,
};

const MEGABYTE: u64 = 1 << 20;
/// The letters of an instance that takes no jobs until someone acts.
const OUT_OF_SERVICE: [char; 6] = ['u', 'E', 'c', 'o', 'd', 's'];
const BY_CALENDAR: [char; 2] = ['C', 'D'];

pub struct Case<'a> {
    capacity: &'a Capacity,
    pub demand: Demand,
    places: Vec<Place<'a>>,
    objections: Vec<&'a Objection>,
}

/// The greatest number below `asked` that fits, if 1 does.
fn largest(asked: u64, fits: impl Fn(u64) -> bool) -> Option<u64> {
    let (mut good, mut bad) = (1, asked);
    if asked <= 1 || !fits(good) || fits(asked) {
        return None;
    }
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        if fits(middle) { good = middle } else { bad = middle }
    }
    Some(good)
}

fn over(owner: String, setting: Setting, measure: Measure, asked: u64, allowed: u64) -> Finding {
    let limit = Limit::new(owner, setting, measure, Reach::Job);
    Finding::Limit(Box::new(Limit { asked: Some(asked), allowed: Some(allowed), ..limit }))
}

impl<'a> Case<'a> {
    pub fn new(capacity: &'a Capacity, demand: Demand, objections: Vec<&'a Objection>) -> Case<'a> {
        Case { capacity, places: capacity.places(&demand), demand, objections }
    }

    /// The places that no objection rules out. One about a request that has been changed no longer holds.
    fn open_to(&self, demand: &Demand) -> Vec<Place<'a>> {
        let is_unchanged = |name: &String| demand.requests.get(name) == self.demand.requests.get(name);
        let standing: Vec<_> = self.objections.iter().filter(|it| it.resources.iter().all(is_unchanged)).collect();
        self.places.iter().filter(|place| !standing.iter().any(|it| it.holds_for(place))).copied().collect()
    }

    pub fn fits(&self, demand: &Demand) -> bool {
        self.capacity.fits(demand, &self.open_to(demand))
    }

    /// A site may add hosts as jobs ask for them, or open a queue by giving it slots.
    pub fn has_no_slots(&self) -> bool {
        self.places.iter().all(|place| place.instance.slots == 0)
    }

    /// Whether a job runs on any host that could take this one.
    pub fn is_busy(&self) -> bool {
        self.open_to(&self.demand).iter().any(|place| place.host.instances.iter().any(|instance| instance.used > 0))
    }

    /// Whether it asks for nearly all that a host has as free memory. The system itself uses some.
    pub fn needs_all_memory(&self) -> bool {
        let with_margin = |name: &str| {
            let bytes = values::quantity(self.demand.requests.get(name)?)?;
            Some((name.to_string(), (bytes * 1.05).to_string()))
        };
        !self.fits(&self.demand.with(self.free_memory_requests().filter_map(with_margin)))
    }

    /// Its requests for memory that a host must report as free.
    fn free_memory_requests(&self) -> impl Iterator<Item = &'static str> {
        let is_only_reported = |name: &&str| self.capacity.counting.get(name).is_none_or(|it| !it.is_consumable());
        ["mem_free", "virtual_free"]
            .into_iter()
            .filter(is_only_reported)
            .filter(|it| self.demand.requests.get(it).is_some())
    }

    /// The finding, if the job fits only where the queues are closed.
    pub fn closure(&self) -> Option<Finding> {
        let places = self.open_to(&self.demand);
        let fits_without = |letters: &[char]| {
            let open: Vec<Place> = places.iter().filter(|it| !it.instance.letters.contains(letters)).copied().collect();
            self.capacity.fits(&self.demand, &open)
        };
        if fits_without(&[&OUT_OF_SERVICE[..], &BY_CALENDAR].concat()) || !fits_without(&[]) {
            return None;
        }
        let is_closed = |place: &&Place| place.instance.letters.contains(OUT_OF_SERVICE);
        if fits_without(&OUT_OF_SERVICE) {
            Some(Finding::Unknown("a calendar has closed the queues that could take it".into()))
        } else if self.places.iter().all(|place| is_closed(&place)) {
            Some(Finding::QueueClosed)
        } else {
            let one_slot = Demand { slots: 1, ..self.demand.clone() };
            let needed = places.iter().filter(is_closed).filter(|place| self.capacity.fits(&one_slot, &[**place]));
            let mut names: Vec<&str> = needed.map(|place| place.host.name.as_str()).collect();
            names.dedup();
            Some(Finding::NodesUnavailable(hosts::fold(names)))
        }
    }

    /// What to tell the owner of a job that does not fit.
    pub fn misfit(&self, job: &Job) -> Finding {
        let by_numbers = self.too_long().or_else(|| self.too_much_memory(job)).or_else(|| self.too_many_slots());
        by_numbers.or_else(|| self.one_request()).unwrap_or_else(|| self.no_place())
    }

    /// A quota, if the job would fit without the quotas.
    fn owner(&self, otherwise: String) -> String {
        let is_by_quota = self.fits(&Demand { ignores_quotas: true, ..self.demand.clone() });
        if is_by_quota { "the site's quota".into() } else { otherwise }
    }

    fn too_long(&self) -> Option<Finding> {
        let own = |name: &&str| self.demand.requests.get(name).is_some();
        let names: Vec<&str> = ["h_rt", "s_rt"].into_iter().filter(own).collect();
        let asked = values::time_limit(self.demand.requests.get(names.first()?)?).seconds()?;
        let lasting = |seconds: u64| self.demand.with(names.iter().map(|name| (name.to_string(), seconds.to_string())));
        let allowed = largest(asked, |seconds| self.fits(&lasting(seconds)))?;
        let has_that_limit = |place: &&Place| place.instance.time_limit.seconds() == Some(allowed);
        let owner = match self.places.iter().find(has_that_limit) {
            Some(place) => format!("queue {}", place.instance.queue),
            None if allowed + 1 == asked => return None,
            None => "the site".into(),
        };
        Some(over(self.owner(owner), Setting::Queue, Measure::Time, asked, allowed))
    }

    fn too_much_memory(&self, job: &Job) -> Option<Finding> {
        let reported = self.free_memory_requests().filter_map(|name| values::size(self.demand.requests.get(name)?));
        let asked = job.memory_bytes.max(reported.max())?;
        let with = |megabytes: u64| self.demand.with_memory(megabytes * MEGABYTE, &self.capacity.counting);
        let allowed = largest(asked.div_ceil(MEGABYTE), |megabytes| self.fits(&with(megabytes)))? * MEGABYTE;
        if self.free_memory_requests().next().is_some() {
            // All of a host's memory is never free, so that figure would be bad advice.
            let (asked, allowed) = (units::size(asked), units::size(allowed));
            let why = format!("it asks for {asked} of memory, and the largest host has {allowed}");
            return Some(Finding::Misfit(Setting::Other, why));
        }
        Some(over(self.owner("the largest host".into()), Setting::Other, Measure::Memory, asked, allowed))
    }

    fn too_many_slots(&self) -> Option<Finding> {
        let (environment, asked) = (self.demand.asker.environment.as_ref()?, self.demand.slots.into());
        let with = |slots: u64| self.demand.with_slots(slots as u32, &self.capacity.counting);
        let allowed = largest(asked, |slots| self.fits(&with(slots)))?;
        let owner = self.owner(format!("parallel environment {environment}"));
        Some(over(owner, Setting::Other, Measure::Cpus, asked, allowed))
    }

    /// A request without which the job would fit.
    fn one_request(&self) -> Option<Finding> {
        let demand = &self.demand;
        let (name, value) = demand.requests.0.iter().find(|(name, _)| self.fits(&demand.without(|it| it == name)))?;
        let resource = self.capacity.counting.get(name).filter(|it| it.is_upper_bound && it.kind != Kind::Time);
        let offer = resource.and_then(|resource| {
            let times = f64::from(if resource.consumed == Consumed::PerSlot { demand.slots } else { 1 });
            let asked = (resource.amount(value)? * times - 0.01).ceil() as u64;
            let with = |total: u64| demand.with([(name.clone(), (total as f64 / times).to_string())]);
            let most = largest(asked, |total| self.fits(&with(total)))?;
            let most = if resource.kind == Kind::Size { units::size(most) } else { most.to_string() };
            let each = if times > 1.0 { format!(" for each of {times} slots") } else { String::new() };
            Some(format!("{each}, and hosts offer only {most}"))
        });
        let lack = offer.unwrap_or_else(|| ", which no host of its queues offers".into());
        let why = match self.fits(&Demand { ignores_quotas: true, ..demand.clone() }) {
            true => format!("it asks for {name}={value}, which is more than the site's quota allows"),
            false => format!("it asks for {name}={value}{lack}"),
        };
        Some(Finding::Misfit(Setting::Other, why))
    }

    fn no_place(&self) -> Finding {
        let demand = &self.demand;
        let forced: Option<Vec<_>> = self.places.iter().map(|it| self.capacity.missing_request(demand, it)).collect();
        let lacks_environment = self.places.iter().all(|place| Capacity::lacks_environment(place, &demand.asker));
        let why = match (forced.as_deref(), &demand.asker.environment) {
            (Some([resource, ..]), _) => format!("it does not ask for {}, which the site demands", resource.name),
            (_, Some(name)) if lacks_environment => format!("none of its queues has the parallel environment {name}"),
            _ if self.fits(&Demand { ignores_quotas: true, ..demand.clone() }) => {
                "it asks for more than the site's quota allows".into()
            }
            _ => "no queue could take it, even on an empty cluster".into(),
        };
        let lacks_memory =
            forced.iter().flatten().take(1).any(|resource| self.capacity.counting.is_memory(&resource.name));
        Finding::Misfit(if lacks_memory { Setting::Memory } else { Setting::Other }, why)
    }
}
