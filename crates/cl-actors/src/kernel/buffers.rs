//! Gives a launch's arrays their buffers, on the device or in host memory.

use super::NdRange;
use super::argument::{Argument, ArgumentValue, InitialContent, Role, has_extent};
use crate::device::{Attempt, HOST_BUFFER_BYTES, LaneGuard};
use crate::memory::{Data, Form, Region, upload_to_host_buffer, upload_vector};
use crate::trace::Activity;

/// A launch uses host buffers only if it could not read more than this many bytes over the bus, were
/// each run of `ITEMS_PER_READER` work-items to read all of them.
const MOST_BUS_BYTES: usize = 256 << 10;
const ITEMS_PER_READER: usize = 256;

/// What a reader counts for at least, since it also writes.
const LEAST_BUS_BYTES: usize = 1 << 10;

/// Uploads the small inputs, and allocates outputs and scratch. It tells whether the kernel writes
/// to a host buffer. After a stop it goes on with the arrays that are left.
pub(super) fn make_buffers(
    guard: &mut LaneGuard,
    arguments: &[Argument],
    values: &mut [ArgumentValue],
    range: &NdRange,
    may_write_host: bool,
) -> Attempt<bool> {
    let (mut from_host, mut leads_to_host, mut writes_host) = (0, false, false);
    for value in &*values {
        let in_host = value.region().filter(|region| region.block.in_host().is_some());
        from_host += value.host_bytes() + in_host.map_or(0, |region| region.bytes);
        leads_to_host |= in_host.is_some_and(|region| region.block.leads_to_host);
    }
    let readers = range.items().div_ceil(ITEMS_PER_READER);
    let is_short = guard.device.has_host_buffers()
        && readers.saturating_mul(from_host.max(LEAST_BUS_BYTES)) <= MOST_BUS_BYTES;
    let may_write_host = is_short && may_write_host;
    let leads_to_host = may_write_host && leads_to_host;

    for (index, argument) in arguments.iter().enumerate() {
        let is_answer = argument.given.is_some_and(|given| matches!(given.form, Form::Host(_)));
        let is_answer = is_answer && may_write_host;
        let made = match (&argument.role, &mut values[index]) {
            (role, ArgumentValue::Array(Data::Host(vector))) => {
                let fits = is_short && vector.bytes().len() <= HOST_BUFFER_BYTES;
                Some(match fits && (is_answer || matches!(role, Role::Input(_))) {
                    true => upload_to_host_buffer(guard, vector.bytes(), false)?,
                    false => upload_vector(guard, vector)?,
                })
            }
            // A kernel must change the state itself, and no copy of it.
            (Role::State { .. }, _) => continue,
            (_, &mut ArgumentValue::ImageSize(bytes, layout)) => {
                let block = guard.allocate_image(bytes, layout)?;
                guard.submit(Activity::Fill, &[], &[&block], |queue, slot| {
                    queue.zero_image(block.buffer(), slot)
                })?;
                Some(Region::new(block, bytes))
            }
            (role, ArgumentValue::Array(Data::Device(region))) => {
                let is_short = if let Role::InOut(_) = role { may_write_host } else { is_short };
                let is_copied =
                    must_be_copied(guard, region, || has_extent(arguments, index), is_short)?;
                is_copied.then(|| region.duplicate(guard)).transpose()?
            }
            (&Role::New(_, content), &mut ArgumentValue::Size(bytes)) => {
                let in_host = leads_to_host || is_answer;
                let offered = match content {
                    InitialContent::InputAt(input) => values[input].region(),
                    _ => None,
                };
                let suits = |input: &&Region| {
                    input.bytes == bytes
                        && input.is_sole()
                        && input.block.in_host().is_some() == in_host
                };
                let zeroed = content == InitialContent::Zeros || range.is_empty();
                Some(match offered.filter(|_| !zeroed) {
                    Some(input) if suits(&input) => Region { length: None, ..input.clone() },
                    Some(input) if let Some(block) = input.block.take_successor(bytes) => {
                        Region::of(block, bytes)
                    }
                    _ => new_region(guard, bytes, zeroed, in_host.then_some(leads_to_host))?,
                })
            }
            _ => continue,
        };
        if let Some(region) = made {
            values[index] = ArgumentValue::Array(Data::Device(region));
        }
        writes_host |= matches!(argument.role, Role::New(..) | Role::InOut(_))
            && values[index].region().is_some_and(|region| region.block.in_host().is_some());
    }
    Ok(writes_host)
}

/// Copies the state that a launch writes, unless nothing can undo the request's changes after it.
pub(super) fn back_up_state(
    guard: &mut LaneGuard,
    arguments: &[Argument],
    can_fail: bool,
) -> Attempt<()> {
    let transaction = guard.request().transaction();
    if can_fail || !transaction.is_some_and(|transaction| transaction.is_at_last_visit()) {
        for argument in arguments {
            if let Role::State { cell, is_written: true } = &argument.role {
                cell.back_up(guard)?;
            }
        }
    }
    Ok(())
}

/// Whether the kernel cannot take an array where it lies: in host memory, or at an offset.
fn must_be_copied(
    guard: &LaneGuard,
    region: &Region,
    has_extent: impl FnOnce() -> bool,
    is_short: bool,
) -> Attempt<bool> {
    let is_in_host = region.block.in_host().is_some();
    if is_in_host && !is_short {
        return Ok(true);
    }
    if region.offset == 0 || has_extent() {
        return Ok(false);
    }
    let alignment = guard.device.info().alignment;
    if is_in_host || region.bytes == 0 || !region.offset.is_multiple_of(alignment) {
        return Ok(true);
    }
    // It becomes a sub-buffer, which the driver makes.
    guard.device.may_block().map(|()| false)
}

/// `in_host` asks for a host buffer, and gives its `leads_to_host`.
fn new_region(
    guard: &mut LaneGuard,
    bytes: usize,
    zeroed: bool,
    in_host: Option<bool>,
) -> Attempt<Region> {
    let clear = |content: &mut [u8]| {
        if zeroed {
            content.fill(0)
        }
    };
    if let Some(leads_to_host) = in_host
        && let Some(mut block) = guard.device.host_block(bytes, clear)?
    {
        block.leads_to_host = leads_to_host;
        return Ok(Region::new(block, bytes));
    }
    let block = guard.allocate(bytes)?;
    if zeroed {
        guard.zero(&block, bytes)?;
    }
    Ok(Region::new(block, bytes))
}
