//! Triton's system shared memory: regions that callers register, and the tensors that lie in them.

#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod mapping;
mod transfers;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;

use mapping::Mapping;
pub(super) use transfers::Located;

use crate::error::{Error, Result, ensure, invalid, quoted};
use crate::model::Place;
use crate::wire::proto::RegionStatus;

/// Regions take addresses and no memory of the service's, but a process has only so many of those.
const MOST_REGIONS: usize = 4096;
const MOST_BYTES: u64 = 1 << 40;

const LONGEST_NAME: usize = 255;

/// Marks a request that came from this machine, as an extension of the HTTP request.
#[derive(Clone, Copy)]
pub(crate) struct LocalCaller;

/// The registered regions by name, or `None` if shared memory is off.
pub(super) struct SharedMemory(Option<Table>);

type Table = RwLock<BTreeMap<String, Arc<Region>>>;

/// The regions, for a caller that may use them.
#[derive(Clone, Copy)]
pub(crate) struct Regions<'a>(&'a Table);

struct Region {
    status: RegionStatus,
    mapping: Mapping,
}

impl SharedMemory {
    pub fn new(is_on: bool) -> Self {
        Self(is_on.then(RwLock::default))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn open(&self, caller: Option<LocalCaller>) -> Result<Regions<'_>> {
        let refusal = match (&self.0, caller) {
            (Some(table), Some(LocalCaller)) => return Ok(Regions(table)),
            (Some(_), None) => "shared memory is only for callers on the service's own machine",
            (None, _) => "shared memory is off; set service.shared_memory = true",
        };
        Err(Error::Forbidden(refusal.to_owned()))
    }
}

fn unknown(name: &str) -> Error {
    Error::NotFound(format!("no shared memory region is registered as {}", quoted(name)))
}

impl Regions<'_> {
    pub fn register(self, status: RegionStatus) -> Result<()> {
        let RegionStatus { name, key, offset, byte_size } = &status;
        ensure!(
            (1..=LONGEST_NAME).contains(&name.len()),
            "a region's name must have 1 to {LONGEST_NAME} bytes"
        );
        let mut table = self.0.write();
        ensure!(
            !table.contains_key(name),
            "a shared memory region is already registered as {}",
            quoted(name)
        );
        let mapped: u64 = table.values().map(|region| region.status.byte_size).sum();
        if table.len() == MOST_REGIONS || *byte_size > MOST_BYTES - mapped {
            return Err(Error::TooLarge(format!(
                "there may be {MOST_REGIONS} shared memory regions, of {MOST_BYTES} bytes in all"
            )));
        }
        let mapping = Mapping::open(key, *offset, *byte_size)
            .map_err(|cause| invalid!("the shared memory key {}: {cause}", quoted(key)))?;
        table.insert(name.clone(), Arc::new(Region { status, mapping }));
        Ok(())
    }

    /// An empty name stands for all. Requests that are using a region still finish.
    pub fn unregister(self, name: &str) {
        self.0.write().retain(|own, _| !name.is_empty() && own != name);
    }

    /// An empty name stands for all.
    pub fn status(self, name: &str) -> Result<Vec<RegionStatus>> {
        let table = self.0.read();
        match name {
            "" => Ok(table.values().map(|region| region.status.clone()).collect()),
            _ => Ok(vec![table.get(name).ok_or_else(|| unknown(name))?.status.clone()]),
        }
    }

    /// The region of a place that lies inside it.
    fn find(self, place: &Place) -> Result<Arc<Region>> {
        let region =
            self.0.read().get(&place.region).cloned().ok_or_else(|| unknown(&place.region))?;
        let (Place { offset, bytes, .. }, size) = (place, region.status.byte_size);
        ensure!(
            offset.checked_add(*bytes).is_some_and(|end| end <= size),
            "{place} has {size} bytes, too few for {bytes} at the offset {offset}"
        );
        Ok(region)
    }
}
