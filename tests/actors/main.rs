//! Kernel actors, device memory and composition.

mod arguments;
mod composition;
mod declarations;
mod devices;
mod direct;
mod host_buffers;
mod images;
mod long_launches;
mod memory;
mod queues;
mod ranges;
mod recycling;
mod slices;
mod state;
mod tracing;
mod views;

use cl_actors::{Device, MemRef, Memory, Message, NdRange, Pipeline, Program, Writable};
use cl_actors_tests::wait;

fn program(device: &Device) -> Program {
    wait(device.build(include_str!("kernels.cl")))
}

/// Starts a declared actor.
macro_rules! spawn {
    ($declaration:expr) => {{
        let declaration = $declaration;
        // SAFETY: the tests send only messages that keep their kernels inside their buffers.
        cl_actors_tests::wait(unsafe { declaration.spawn() })
    }};
}
use spawn;

fn each<M: Memory>(values: &M) -> NdRange {
    NdRange::new(values.len())
}

fn twice<In, Out>(device: &Device) -> Pipeline<In, Out>
where
    In: Writable<Element = i32> + Message<Parts = (In,)>,
    Out: Memory<Element = i32>,
{
    spawn!(program(device).kernel::<In>("twice").in_out::<Out>().range(each))
}

/// A stage whose launch takes some tenths of a second, and adds 1 to the first of two elements.
fn slow(device: &Device) -> Pipeline<MemRef<u32>, MemRef<u32>> {
    slower(device, 1)
}

/// The same, so many times as long.
fn slower(device: &Device, times: u32) -> Pipeline<MemRef<u32>, MemRef<u32>> {
    let rounds: u32 =
        if device.info().kind == cl_actors::DeviceKind::Gpu { 20_000_000 } else { 100_000_000 };
    spawn!(
        program(device)
            .kernel::<MemRef<u32>>("slow")
            .in_out::<MemRef<u32>>()
            .scalar(times * rounds)
            .range(|_| NdRange::new(1))
    )
}

fn counting(len: i32) -> Vec<i32> {
    (0..len).collect()
}

fn evens(len: i32) -> Vec<i32> {
    (0..len).map(|value| 2 * value).collect()
}
