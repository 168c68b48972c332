//! Keeps apart the launches that would abort an older PoCL.
//!
//! PoCL loads a variant of a kernel for ranges with an offset and one for those without, and another
//! for each range that is wider than any before. When a launch ends, version 3 takes the reference off
//! whichever variant was used last, so launches of several variants at once can fail an assertion.
//! A launch therefore waits for those of any other variant.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;

use super::{DeviceInfo, Event, Grid};
use crate::error::Result;

/// Version 7 is the first that is known to be free of the fault.
pub(super) fn must_be_kept_apart(device: &DeviceInfo) -> bool {
    device.pocl_version().is_some_and(|(major, _)| major < 7)
}

/// The launches of one program's kernels that may be under way, by the kernel's name.
#[derive(Debug, Default)]
pub(super) struct Launches(Mutex<HashMap<String, OfKernel>>);

/// Whether a range has an offset, and its local size. With a width, that is a variant.
type RangeKind = (bool, Option<[usize; 3]>);

#[derive(Debug, Default)]
struct OfKernel {
    widest: HashMap<RangeKind, usize>,
    variant: Option<(RangeKind, usize)>,
    /// The last launch of that variant on each queue, and of the variant before it.
    current: Vec<VariantLaunch>,
    earlier: Vec<VariantLaunch>,
}

/// The addresses of a queue and of its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Site {
    pub context: usize,
    pub queue: usize,
}

type VariantLaunch = (Site, Event);

impl Launches {
    /// PoCL's variants belong to the process, so equal devices share those of one source.
    pub fn of(source: &str) -> Arc<Self> {
        static ALL: LazyLock<Mutex<HashMap<String, Weak<Launches>>>> =
            LazyLock::new(Mutex::default);
        let mut all = ALL.lock();
        all.retain(|_, launches| launches.strong_count() > 0);
        all.get(source).and_then(Weak::upgrade).unwrap_or_else(|| {
            let launches = Arc::default();
            all.insert(source.to_owned(), Arc::downgrade(&launches));
            launches
        })
    }

    /// Calls `enqueue` with the events that the launch must wait for. That gives the launch's own.
    pub fn in_order(
        &self,
        kernel: &str,
        grid: &Grid,
        site: Site,
        enqueue: impl FnOnce(&[&Event]) -> Result<Event>,
    ) -> Result<()> {
        let mut kernels = self.0.lock();
        let OfKernel { widest, variant, current, earlier } =
            kernels.entry(kernel.to_owned()).or_default();
        let (kind, width) =
            ((grid.offset != [0; 3], grid.local), grid.global[0].max(grid.global[1]));
        let widest = widest.entry(kind).or_default();
        // Without a local size the driver picks one by the width, and has variants for each.
        *widest = if grid.local.is_some() { width.max(*widest) } else { width };
        let needed = (kind, *widest);
        if variant.replace(needed) != Some(needed) && !current.is_empty() {
            // These have waited for the launches before them, which need not be kept.
            *earlier = std::mem::take(current);
        }
        let is_under_way = |(_, event): &VariantLaunch| matches!(event.has_ended(), Ok(false));
        earlier.retain(is_under_way);
        current.retain(is_under_way);

        let mut after = Vec::new();
        for (other, event) in earlier.iter().filter(|(other, _)| *other != site) {
            if other.context == site.context {
                after.push(event);
            } else {
                // A command cannot wait for one of another context. A failure there is that device's.
                let _ = event.wait();
            }
        }
        let event = enqueue(&after)?;
        current.retain(|(other, _)| *other != site);
        current.push((site, event));
        Ok(())
    }
}
