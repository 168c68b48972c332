//! Builds a job again with smaller work-groups, if its kernels cannot run in those that it chose.
//!
//! A kernel that needs many registers can have a lower limit than its device, which shows only once
//! it is built.

use cl_actors::{Device, DeviceInfo, Error, Result};

use crate::tuning::Tuning;

/// Calls `build` with the device's properties, and again with a lower limit on work-groups for as long
/// as a kernel's own limit is the obstacle.
pub(crate) async fn within_limits<T, F: Future<Output = Result<T>>>(
    device: &Device,
    mut build: impl FnMut(DeviceInfo) -> F,
) -> Result<T> {
    let mut info = device.info().clone();
    loop {
        match build(info.clone()).await {
            Err(Error::GroupTooLarge { limit, .. })
                if (1..info.max_work_group_size).contains(&limit) =>
            {
                info.max_work_group_size = limit;
            }
            built => return built,
        }
    }
}

/// The same for a job that has a tuning. One that the caller has chosen is never changed.
pub(crate) async fn tuned<T, F: Future<Output = Result<T>>>(
    device: &Device,
    chosen: Option<Tuning>,
    mut build: impl FnMut(Tuning) -> F,
) -> Result<T> {
    match chosen {
        Some(_) => build(Tuning::or_best(chosen, device.info())?).await,
        None => within_limits(device, |info| build(Tuning::best(&info))).await,
    }
}
