//! Ranges that leave their work-groups open, and how PoCL compiles work-groups.

use cl_actors::NdRange;
use cl_actors_tests::{device, on_pocl, wait};

use crate::spawn;

/// Counts each work-item's runs. The file of the other tests' kernels would reveal the launches.
const COUNT: &str = "kernel void count(global uint* runs, uint width) {
    runs[get_global_id(1) * width + get_global_id(0)] += 1; }";

#[test]
fn each_work_item_runs_once_whatever_the_length() {
    let count = wait(device().build(COUNT)).kernel::<(NdRange, u32, usize)>("count");
    let count = count.output::<Vec<u32>>(|message| message.2).skip().scalar_sent().skip();
    let count = spawn!(count.range(|message| message.0));
    for [width, height] in [[1, 1], [257, 1], [2053, 1], [100_003, 1], [131, 77], [2063, 9]] {
        let (whole, len) = (NdRange::new([width, height]), width * height);
        for range in [whole, whole.sliced(1000)] {
            assert!(wait(count.send((range, width as u32, len))) == vec![1; len], "{range:?}");
        }
    }
    let shifted = wait(count.send((NdRange::new(50_021).offset(3), 0, 50_030)));
    assert!(shifted == [vec![0; 3], vec![1; 50_021], vec![0; 6]].concat());
    let passes = wait(count.send((NdRange::new(50_021).in_passes(2), 50_021, 100_042)));
    assert!(passes == vec![1; 100_042]);
}

#[test]
fn a_kernel_that_asks_for_its_range_sees_all_of_it() {
    let source = "kernel void f(global ulong* x) { x[get_global_id(0)] = get_global_size(0); }";
    let sizes = wait(device().build(source)).kernel::<usize>("f").skip();
    let sizes = spawn!(sizes.output::<Vec<u64>>(|&len| len).range(|&len| NdRange::new(len)));
    assert!(wait(sizes.send(100_003)) == vec![100_003; 100_003]);
}

/// PoCL 7.0 to 7.2 would load the neighbour's value after the second barrier.
#[test]
fn a_value_from_local_memory_survives_a_barrier() {
    let source = "kernel void turn(global int* x, local int* shared) {
          const size_t own = get_local_id(0);
          shared[own] = x[own];
          barrier(CLK_LOCAL_MEM_FENCE);
          const int next = shared[(own + 1) % 64];
          barrier(CLK_LOCAL_MEM_FENCE);
          shared[own] = -1;
          barrier(CLK_LOCAL_MEM_FENCE);
          x[own] = next + shared[63 - own];
        }";
    let turn = wait(device().build(source)).kernel::<Vec<i32>>("turn").in_out::<Vec<i32>>();
    let turn = spawn!(turn.local::<i32>(|_| 64).range(|_| NdRange::groups(1, 64)));
    assert!(wait(turn.send(crate::counting(64))).into_iter().eq((0..63).chain([-1])));
}

#[test]
fn pocl_compiles_a_kernel_for_few_of_many_lengths() {
    fn libraries(folder: &std::path::Path) -> usize {
        let count = |path: std::path::PathBuf| match path.is_dir() {
            true => libraries(&path),
            false => usize::from(path.ends_with("count.so")),
        };
        folder.read_dir().unwrap().map(|entry| count(entry.unwrap().path())).sum()
    }
    let cache = tempfile::tempdir().unwrap();
    on_pocl(&[("POCL_CACHE_DIR", cache.path().to_str().unwrap())], || {
        let count = wait(device().build(COUNT)).kernel::<usize>("count").skip();
        let count = count.output::<Vec<u32>>(|&len| len).scalar(0u32);
        let count = spawn!(count.range(|&len| NdRange::new(len)));
        (1..200).for_each(|step| drop(wait(count.send(step * step * 3 + step))));
        let compiled = libraries(std::env::var("POCL_CACHE_DIR").unwrap().as_ref());
        assert!((1..=6).contains(&compiled), "{compiled}");
    });
}
