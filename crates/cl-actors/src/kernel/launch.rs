//! One launch: its buffers, its arguments and its place in a lane.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::NdRange;
use super::argument::{Argument, ArgumentValue, Role, ScalarBytes, has_extent};
use super::buffers::{back_up_state, make_buffers};
use super::groups::Grouping;
use super::length_rule::LengthRule;
use super::pace::Pace;
use crate::device::{Attempt, Block, Device, LaneGuard, Point, Slot, WantedLane};
use crate::driver::{Grid, Kernel, KernelParameter, Space};
use crate::error::{Error, Result};
use crate::memory::{Checks, Data, Length, Region};
use crate::pipeline::AtStage;

const GENERATIONS: u32 = 1 << 30;

/// A message that the device can launch. It has a value for each argument.
pub(super) struct Launch {
    range: NdRange,
    grid: Grid,
    /// The work-items after the grid's, which fill no whole group.
    tail: usize,
    pub values: Vec<ArgumentValue>,
    /// Present once the launch has its buffers.
    begun: Option<Begun>,
}

/// What a launch keeps from slice to slice.
struct Begun {
    lane: usize,
    checks: Checks,
    statuses: SmallVec<[Slot; 1]>,
    /// The persistent memory, which the launch takes from the actor while it runs. No other launch
    /// can then use it between slices, and it is discarded if this launch fails or is cancelled.
    persistent: Option<Persistent>,
    writes_host: bool,
    enqueued: usize,
}

pub(super) struct Launched {
    pub values: Vec<ArgumentValue>,
    pub checks: Checks,
    pub end: Point,
}

/// An actor's persistent memory on one lane, by the argument's index.
#[derive(Default)]
struct Persistent {
    regions: BTreeMap<usize, Region>,
    generation: u32,
}

pub(super) struct Launcher {
    pub arguments: Vec<Argument>,
    length_rules: Vec<LengthRule>,
    kernel: Kernel,
    grouping: Grouping,
    parameters: Vec<KernelParameter>,
    has_state: bool,
    /// Each lane has its own, so that one pipeline's launches do not wait for another's.
    persistent: BTreeMap<usize, Persistent>,
    /// A direct actor has none: its launches are short, and under load their time is spent waiting.
    pub pace: Option<Pace>,
}

impl Launcher {
    pub fn new(
        kernel: Kernel,
        grouping: Grouping,
        parameters: Vec<KernelParameter>,
        arguments: Vec<Argument>,
        length_rules: Vec<LengthRule>,
    ) -> Self {
        let has_state =
            arguments.iter().any(|argument| matches!(argument.role, Role::State { .. }));
        let persistent = BTreeMap::new();
        Self {
            arguments,
            length_rules,
            kernel,
            grouping,
            parameters,
            has_state,
            persistent,
            pace: None,
        }
    }

    /// Checks the range and sizes against the device's limits, before anything is uploaded.
    pub fn check_limits(
        &self,
        device: &Device,
        range: NdRange,
        values: Vec<ArgumentValue>,
    ) -> Result<Launch> {
        let info = device.info();
        let mut grid = range.grid(&self.kernel, info)?;
        let tail = range.group(&mut grid, &self.grouping);
        self.length_rules.iter().try_for_each(|rule| rule.check(&self.arguments, &values))?;
        let mut local_memory = self.kernel.local_memory;
        let passed =
            self.arguments.iter().zip(&values).filter(|(argument, _)| argument.is_parameter());
        for (index, (argument, value)) in passed.enumerate() {
            if let (Role::Local(_), ArgumentValue::Size(bytes)) = (&argument.role, value) {
                local_memory = local_memory.saturating_add(*bytes as u64);
            }
            if let Some(KernelParameter { name, space: Space::Constant, .. }) =
                self.parameters.get(index)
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
        Ok(Launch { range, grid, tail, values, begun: None })
    }

    /// Enqueues the slices of a launch that are left. After a stop it can be called again.
    pub fn launch(
        &mut self,
        device: &Device,
        at: &AtStage,
        launch: &mut Launch,
    ) -> Attempt<Launched> {
        let (mut guard, mut begun) = match launch.begun.as_ref().map(|begun| begun.lane) {
            Some(lane) => {
                let guard = device.lock_lane(at, WantedLane::Same(lane))?;
                (guard, launch.begun.take().expect("its lane was just read"))
            }
            None => self.begin(device, at, launch)?,
        };
        if let Err(stop) = self.enqueue(&mut guard, launch, &mut begun) {
            launch.begun = Some(begun);
            return Err(stop);
        }
        if let Some(pace) = self.pace.as_ref().filter(|_| begun.writes_host) {
            pace.watch(&mut guard);
        }
        let (end, Begun { mut checks, statuses, persistent, .. }) = (guard.end(), begun);
        drop(guard);
        let explains = self.arguments.iter().filter_map(|argument| match &argument.role {
            Role::Status(explain) if !launch.range.is_empty() => Some(explain),
            _ => None,
        });
        for (slot, explain) in statuses.into_iter().zip(explains) {
            checks.add(slot, end, &at.stage, explain);
        }
        self.persistent.extend(persistent.map(|persistent| (end.lane, persistent)));
        self.length_rules.iter().for_each(|rule| rule.apply(&mut launch.values));
        checks.decide_length |= self.length_rules.iter().any(|rule| rule.unit.is_some());
        Ok(Launched { values: std::mem::take(&mut launch.values), checks, end })
    }

    /// Picks the lane, and gives every argument its buffer.
    fn begin<'a>(
        &mut self,
        device: &'a Device,
        at: &AtStage,
        Launch { range, grid, values, .. }: &mut Launch,
    ) -> Attempt<(LaneGuard<'a>, Begun)> {
        let mut checks = Checks::default();
        values
            .iter()
            .filter_map(ArgumentValue::region)
            .for_each(|region| checks.inherit(&region.checks));
        checks.outcome()?;

        let after = values.iter().filter_map(|value| value.region()?.block.writer()).next_back();
        let mut guard = device.lock_lane(at, WantedLane::After(after))?;
        checks.fetch_if_many(&mut guard)?;
        let may_write_host = self.pace.as_mut().is_none_or(Pace::allows_host);
        let writes_host = make_buffers(&mut guard, &self.arguments, values, range, may_write_host)?;
        let statuses = (self.arguments.iter())
            .filter(|argument| matches!(argument.role, Role::Status(_)))
            .map(|_| guard.status_slot(writes_host))
            .collect::<Attempt<SmallVec<_>>>()?;
        if self.has_state && !range.is_empty() {
            let can_fail = range.can_pause(grid) || !(statuses.is_empty() && checks.is_empty());
            back_up_state(&mut guard, &self.arguments, can_fail)?;
        }
        let persistent = self.take_persistent(&mut guard, values)?;
        let begun =
            Begun { lane: guard.lane, checks, statuses, persistent, writes_host, enqueued: 0 };
        Ok((guard, begun))
    }

    /// Sets the kernel's arguments, which other messages may have changed, and enqueues slices.
    fn enqueue(
        &mut self,
        guard: &mut LaneGuard,
        launch: &Launch,
        begun: &mut Begun,
    ) -> Attempt<()> {
        let Launch { range, grid, tail, values, .. } = launch;
        let mut statuses = begun.statuses.iter();
        let (mut reads, mut writes) =
            (SmallVec::<[&Block; 4]>::new(), SmallVec::<[&Block; 4]>::new());
        let (passing, mut parts) = (&mut self.kernel.arguments, Vec::new());
        let all = self.arguments.iter().zip(values).enumerate();
        let passed = all.filter(|(_, (argument, _))| argument.is_parameter());
        for (index, (at, (argument, value))) in passed.enumerate() {
            match (&argument.role, value) {
                // Each buffer adds to the cost of a launch.
                (
                    Role::New(..) | Role::Persistent(_),
                    ArgumentValue::Array(Data::Device(region)),
                ) if region.bytes == 0 => passing.set_buffer(index, None),
                (_, ArgumentValue::Array(Data::Device(region))) => {
                    // Any other view has an extent, or has been copied.
                    let needs_part = region.offset > 0 && !has_extent(&self.arguments, at);
                    if needs_part {
                        parts.push(region.block.buffer().part(region.offset, region.bytes)?);
                    }
                    let part = parts.last().filter(|_| needs_part);
                    passing.set_buffer(index, part.or(Some(region.block.buffer())));
                    if argument.is_read_only() { &mut reads } else { &mut writes }
                        .push(&region.block);
                }
                (Role::Optional(_), _) => passing.set_buffer(index, None),
                (&Role::CountOf(input), _) => {
                    let count = values[input].region().and_then(|input| input.length.as_ref());
                    let count = count.map(Length::block);
                    passing.set_buffer(index, count.map(Block::buffer));
                    reads.extend(count);
                }
                (&Role::ExtentOf(input), _) => {
                    let input =
                        values[input].region().expect("every input is on the device by now");
                    let unit = input.length.as_ref().map_or(0, |length| length.unit);
                    let extent = [input.offset, input.bytes, unit, 0].map(|bytes| bytes as u64);
                    // SAFETY: the signature check has seen that this parameter is passed by value.
                    unsafe { passing.set_value(index, bytemuck::bytes_of(&extent)) }
                }
                (Role::Status(_), _) => {
                    let slot = statuses.next();
                    passing.set_buffer(index, slot.map(Slot::buffer));
                    writes.extend(slot.and_then(Slot::host_block).map(|block| &**block));
                }
                (_, ArgumentValue::Size(bytes)) => passing.set_local(index, *bytes),
                // SAFETY: the signature check has seen that this parameter is passed by value.
                (_, ArgumentValue::Scalar(bytes)) => unsafe { passing.set_value(index, bytes) },
                _ => unreachable!("every parameter has its value by now"),
            }
        }
        if writes.iter().any(|block| block.in_host().is_some()) {
            guard.expect_wait();
        }
        while let Some((slice, work)) = range.launch(*grid, *tail, begun.enqueued) {
            guard.launch(work, &reads, &writes, |queue, event| {
                // SAFETY: whoever spawned the actor promised that the kernel keeps to its buffers.
                unsafe { queue.launch(&mut self.kernel, &slice, event) }
                    .map_err(|error| self.explain(error, grid))
            })?;
            begun.enqueued += 1;
        }
        Ok(())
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

    /// Gives the persistent arguments and the generation their values. A stop changes no value.
    fn take_persistent(
        &mut self,
        guard: &mut LaneGuard,
        values: &mut [ArgumentValue],
    ) -> Attempt<Option<Persistent>> {
        let mut roles = self.arguments.iter().map(|argument| &argument.role);
        if !roles.any(|role| matches!(role, Role::Persistent(_) | Role::Generation)) {
            return Ok(None);
        }
        let Persistent { mut regions, mut generation } =
            self.persistent.remove(&guard.lane).unwrap_or_default();
        generation += 1;
        let mut restart = generation == GENERATIONS;
        for (index, argument) in self.arguments.iter().enumerate() {
            if let (Role::Persistent(_), &ArgumentValue::Size(bytes)) =
                (&argument.role, &values[index])
                && regions.get(&index).is_none_or(|region| region.bytes < bytes)
            {
                regions.remove(&index);
                regions.insert(index, Region::new(guard.allocate(bytes)?, bytes));
                restart = true;
            }
        }
        if restart {
            regions.values().try_for_each(|region| guard.zero(&region.block, region.bytes))?;
            generation = 1;
        }
        for (index, (argument, value)) in self.arguments.iter().zip(values).enumerate() {
            match argument.role {
                Role::Persistent(_) => {
                    *value = ArgumentValue::Array(Data::Device(regions[&index].clone()))
                }
                Role::Generation => {
                    *value =
                        ArgumentValue::Scalar(ScalarBytes::from_slice(&generation.to_ne_bytes()))
                }
                _ => {}
            }
        }
        Ok(Some(Persistent { regions, generation }))
    }
}
