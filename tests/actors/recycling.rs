//! Memory that is used again: what it holds, and how much of it is kept.

use cl_actors::{MemRef, NdRange, PinnedVec, Pipeline, SharedMemRef};
use cl_actors_tests::{device, device_with, wait};

use crate::{each, program, spawn};

#[test]
fn poisoning_exposes_an_output_that_its_kernel_does_not_write() {
    let declared = program(&device()).kernel::<Vec<i32>>("copy_if_asked").input();
    let lazy = spawn!(declared.whole_output::<Vec<i32>>(Vec::len).range(each));
    for len in [3, 100_000] {
        let poison = wait(lazy.send(vec![0; len]));
        assert!(poison.iter().all(|&bits| f32::from_bits(bits as u32).is_nan()));
    }
}

#[test]
fn a_conveyors_vectors_are_zeros_even_if_the_request_has_spare_ones() {
    let device = device();
    let zeros = device.conveyor("zeros", |_: (MemRef<u32>, MemRef<u32>), conveyor| {
        let (plain, pinned) = (conveyor.vector::<Vec<u32>>(50_000)?, conveyor.vector(50_000)?);
        let pinned: PinnedVec<u32> = pinned;
        Ok(plain.iter().chain(&*pinned).all(|&value| value == 0))
    });
    let mut pinned = wait(device.pinned::<u32>(50_000));
    pinned.fill(1);
    let upload = device.transfer().beside(&device.transfer());
    assert!(wait((zeros * upload).send((vec![1; 50_000], pinned))));
}

#[test]
fn a_loop_that_runs_ahead_of_the_device_keeps_the_pool_within_its_bound() {
    const LEN: usize = 2 << 20;
    let device = device_with(|config| config.poison_memory = false);
    let program = wait(device.build(
        "kernel void next(global const int* x, global int* y) { y[get_global_id(0)] = x[get_global_id(0)] + 1; }
         kernel void mean(global const int* x, global const int* y, global int* z) {
           z[get_global_id(0)] = (x[get_global_id(0)] + y[get_global_id(0)]) / 2;
         }",
    ));
    // With `growth`, no buffer fits the next round's arrays.
    for growth in [0, 1024] {
        let next = || -> Pipeline<SharedMemRef<i32>, MemRef<i32>> {
            let declared = program.kernel::<SharedMemRef<i32>>("next").input();
            spawn!(declared.whole_output(|x| x.len()).range(|_| NdRange::new(LEN)))
        };
        let declared = program.kernel::<(MemRef<i32>, MemRef<i32>)>("mean").input().input();
        let declared = declared.whole_output::<MemRef<i32>>(move |(x, _)| x.len() + growth);
        let (f, g, h) = (next(), next(), spawn!(declared.range(|_| NdRange::new(LEN))));
        let mut x = wait(device.zeros::<i32>(LEN)).share();
        for _ in 0..150 {
            x = wait(h.send((wait(f.send(x.clone())), wait(g.send(x))))).share();
            let stats = device.stats();
            assert!(stats.bytes_reserved <= 160 << 20, "{stats:?}");
        }
        assert!(wait(x.read_range(..LEN)) == vec![150; LEN]);
    }
}
