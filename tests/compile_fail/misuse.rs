use cl_actors::{MemRef, Memory, Message, Pipeline, Program, SharedMemRef};
use cl_actors_kernels::Arrays;

fn stages_do_not_fit(
    first: Pipeline<Vec<u32>, MemRef<u32>>,
    second: Pipeline<MemRef<f32>, Vec<f32>>,
) {
    let _ = first.then(&second);
    let _ = second * first;
}

fn a_kernel_writes_shared_memory(program: Program) {
    let _ = program.kernel::<SharedMemRef<u32>>("twice").in_out::<MemRef<u32>>();
}

fn the_host_writes_shared_memory(
    mut shared: SharedMemRef<u32>,
    in_place: Pipeline<MemRef<u32>, MemRef<u32>>,
) {
    let _ = shared.fill(0);
    let _ = in_place.send(shared);
}

fn a_part_of_the_message_is_not_used(program: Program) {
    let _ = unsafe { program.kernel::<(Vec<u32>, f32)>("twice").input().spawn() };
}

fn an_array_takes_another_form<A: Arrays>(arrays: A) {
    let _ = arrays.erased();
}

fn sums_are_too_narrow() {
    let _ = cl_actors_kernels::Reduce::<u8, u8>::new;
}

fn shared_memory_gets_an_owner<M: Memory>(shared: M) {
    let _ = shared.into_data();
}

fn a_kernel_has_no_range(program: Program) {
    let _ = unsafe { program.kernel::<Vec<u32>>("twice").in_out::<Vec<u32>>().spawn() };
}

struct Forged;

impl Arrays for Forged {
    type OnHost = Vec<u32>;
}

impl Message for Forged {
    type Parts = ();
}

fn main() {}
