//! One launch: its buffers, its arguments and its place in a lane.

use std::collections::HashMap;

use smallvec::SmallVec;

use super::NdRange;
use super::argument::{Argument, Bytes, Role, Start, Value};
use crate::device::{Block, Device, Point, Turn, count};
use crate::driver::{Grid, Kernel, Parameter, Space};
use crate::error::{Error, Result};
use crate::memory::{Checks, Data, Region, upload_small};
use crate::pipeline::Place;
use crate::trace::Activity;

const GENERATIONS: u32 = 1 << 30;

/// A message that the device can launch. It has a value for each argument.
pub(super) struct Launch {
    range: NdRange,
    grid: Grid,
    pub values: Vec<Value>,
}

pub(super) struct Launched {
    pub values: Vec<Value>,
    pub checks: Checks,
    pub end: Point,
}

/// An actor's persistent memory on one lane, by the argument's place.
#[derive(Default)]
struct Kept {
    regions: HashMap<usize, Region>,
    generation: u32,
}

pub(super) struct Launcher {
    pub arguments: Vec<Argument>,
    kernel: Kernel,
    parameters: Vec<Parameter>,
    /// Each lane has its own, so that one pipeline's launches do not wait for another's.
    kept: HashMap<usize, Kept>,
}

fn region_of(value: &Value) -> Option<&Region> {
    match value {
        Value::Array(Data::Device(region)) => Some(region),
        _ => None,
    }
}

impl Launcher {
    pub fn new(kernel: Kernel, parameters: Vec<Parameter>, arguments: Vec<Argument>) -> Self {
        Self { arguments, kernel, parameters, kept: HashMap::new() }
    }

    /// Checks the range and sizes against the device's limits, before anything is uploaded.
    pub fn plan(&self, device: &Device, range: NdRange, values: Vec<Value>) -> Result<Launch> {
        let info = device.info();
        let grid = range.grid(&self.kernel, info)?;
        let mut local_memory = self.kernel.local_memory;
        let passed =
            self.arguments.iter().zip(&values).filter(|(argument, _)| argument.is_parameter());
        for (index, (argument, value)) in passed.enumerate() {
            if let (Role::Local(_), Value::Size(bytes)) = (&argument.role, value) {
                local_memory = local_memory.saturating_add(*bytes as u64);
            }
            if let Some(Parameter { name, space: Space::Constant, .. }) = self.parameters.get(index)
                && value.array_bytes() as u64 > info.max_constant_buffer
            {
                let (bytes, limit) = (value.array_bytes(), info.max_constant_buffer);
                return Err(Error::invalid(format!(
                    "the constant argument `{name}` has {bytes} bytes, but the device allows {limit}"
                )));
            }
        }
        if local_memory > info.local_memory {
            let limit = info.local_memory;
            return Err(Error::invalid(format!(
                "a work-group needs {local_memory} bytes of local memory, but the device has {limit}"
            )));
        }
        Ok(Launch { range, grid, values })
    }

    pub fn launch(
        &mut self,
        device: &Device,
        place: &Place,
        Launch { range, grid, mut values }: Launch,
    ) -> Result<Launched> {
        let mut checks = Checks::default();
        values.iter().filter_map(region_of).for_each(|region| checks.inherit(&region.checks));
        checks.outcome()?;

        let after = values
            .iter()
            .filter_map(region_of)
            .filter_map(|region| region.block.writer())
            .next_back();
        let mut turn = device.turn(place, after)?;
        checks.fetch_if_many(&mut turn)?;
        self.make_buffers(&mut turn, &mut values, range.is_empty())?;
        // Taken out for the launch, so that what a failed one leaves behind is not used again.
        let kept = self.take_kept(&mut turn, &mut values)?;

        let mut statuses = SmallVec::<[_; 1]>::new();
        let (mut reads, mut writes) =
            (SmallVec::<[&Block; 4]>::new(), SmallVec::<[&Block; 4]>::new());
        let passed =
            self.arguments.iter().zip(&values).filter(|(argument, _)| argument.is_parameter());
        for (index, (argument, value)) in passed.enumerate() {
            match (&argument.role, value) {
                (role, Value::Array(Data::Device(region))) => {
                    self.kernel.set_buffer(index, region.block.buffer())?;
                    if matches!(role, Role::Input(_)) { &mut reads } else { &mut writes }
                        .push(&region.block);
                }
                (Role::Status(explain), _) => {
                    let slot = turn.status_slot()?;
                    self.kernel.set_buffer(index, slot.buffer())?;
                    statuses.push((slot, explain));
                }
                (_, Value::Size(bytes)) => self.kernel.set_local(index, *bytes)?,
                // SAFETY: the signature check has seen that this parameter is passed by value.
                (_, Value::Bytes(bytes)) => unsafe { self.kernel.set_value(index, bytes)? },
                _ => unreachable!("every parameter has its value by now"),
            }
        }
        for slice in range.slices(grid) {
            if slice.global != grid.global {
                // So that a long job shows its progress, and is not taken for a hang.
                turn.expect_wait();
            }
            // SAFETY: whoever spawned the actor promised that the kernel keeps to its buffers.
            turn.submit(Activity::Kernel, &reads, &writes, |queue, event| unsafe {
                queue.launch(&self.kernel, &slice, event)
            })
            .map_err(|error| self.explain(error, &grid))?;
            count(&device.core().counters.launches);
        }
        drop((reads, writes));
        let end = turn.end();
        for (slot, explain) in statuses.into_iter().filter(|_| !range.is_empty()) {
            checks.add(slot, end, &place.stage, explain);
        }
        self.kept.extend(kept.map(|kept| (turn.lane, kept)));
        Ok(Launched { values, checks, end })
    }

    /// Names the likely cause of a refused launch, where the driver gives only a code.
    fn explain(&self, error: Error, grid: &Grid) -> Error {
        let (items, most) =
            (grid.local.map_or(0, |local| local.iter().product()), self.kernel.max_group_size);
        if items > most {
            Error::invalid(format!(
                "a work-group has {items} work-items, but this kernel runs at most {most}: {error}"
            ))
        } else {
            error
        }
    }

    /// Uploads the small inputs, and allocates outputs and scratch.
    fn make_buffers(
        &self,
        turn: &mut Turn,
        values: &mut [Value],
        launches_nothing: bool,
    ) -> Result<()> {
        for (place, argument) in self.arguments.iter().enumerate() {
            let region = match (&argument.role, &values[place]) {
                (_, Value::Array(Data::Host(vector))) => upload_small(turn, vector.bytes())?,
                (&Role::New(_, start), &Value::Size(bytes)) => {
                    let offered = if let Start::InputAt(input) = start {
                        region_of(&values[input])
                    } else {
                        None
                    };
                    let region =
                        match offered.filter(|input| input.bytes == bytes && input.is_sole()) {
                            Some(input) => input.clone(),
                            None => Region::new(turn.allocate(bytes)?, bytes),
                        };
                    if start == Start::Zeros || launches_nothing {
                        turn.zero(&region.block, bytes)?;
                    }
                    region
                }
                _ => continue,
            };
            values[place] = Value::Array(Data::Device(region));
        }
        Ok(())
    }

    /// Gives the persistent arguments and the generation their values.
    fn take_kept(&mut self, turn: &mut Turn, values: &mut [Value]) -> Result<Option<Kept>> {
        if !self
            .arguments
            .iter()
            .any(|argument| matches!(argument.role, Role::Persistent(_) | Role::Generation))
        {
            return Ok(None);
        }
        let mut kept = self.kept.remove(&turn.lane).unwrap_or_default();
        kept.generation += 1;
        let mut restart = kept.generation == GENERATIONS;
        for (place, argument) in self.arguments.iter().enumerate() {
            if let (Role::Persistent(_), &Value::Size(bytes)) = (&argument.role, &values[place]) {
                if kept.regions.get(&place).is_none_or(|region| region.bytes < bytes) {
                    kept.regions.remove(&place);
                    kept.regions.insert(place, Region::new(turn.allocate(bytes)?, bytes));
                    restart = true;
                }
                values[place] = Value::Array(Data::Device(kept.regions[&place].clone()));
            }
        }
        if restart {
            kept.regions.values().try_for_each(|region| turn.zero(&region.block, region.bytes))?;
            kept.generation = 1;
        }
        for (argument, value) in self.arguments.iter().zip(values) {
            if let Role::Generation = argument.role {
                *value = Value::Bytes(Bytes::from_slice(&kept.generation.to_ne_bytes()));
            }
        }
        Ok(Some(kept))
    }
}
