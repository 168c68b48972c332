//! What can be done with device memory.

use cl_actors::{ErrorKind, MemRef, SharedMemRef};
use cl_actors_tests::{device, device_with, fails, on_pocl, seeded, system_with, wait};
use futures::FutureExt;
use rand::RngExt;

use crate::{counting, evens, twice};

#[test]
fn an_upload_can_be_read_whole_or_in_part() {
    let values = wait(device().upload(vec![1, 2, 3, 4]));
    assert_eq!(wait(values.read()), [1, 2, 3, 4]);
    assert_eq!(wait(values.read_range(..2)), [1, 2]);
    assert_eq!(wait(values.read_range(3..=3)), [4]);
    assert!(wait(values.read_range(4..)).is_empty());
    fails(values.read_range(2..5), ErrorKind::Invalid, &["2..5", "4 elements"]);
}

#[test]
fn random_operations_agree_with_a_vector() {
    let device = device();
    let twice = twice::<MemRef<i32>, MemRef<i32>>(&device);
    for (seed, len) in [(0, 1), (1, 1000), (2, 100_000), (3, 5_000_000)] {
        let random = &mut seeded(seed);
        let (mut model, mut memory) = (vec![0; len], wait(device.zeros::<i32>(len)));
        for step in 0..if len > 1 << 20 { 12 } else { 100 } {
            let start = random.random_range(0..=len);
            let end = random.random_range(start..=len);
            match random.random_range(0..6) {
                0 => {
                    model[start..end].iter_mut().for_each(|value| *value = random.random());
                    wait(memory.write(start, model[start..end].to_vec()));
                }
                1 => {
                    model.fill(step);
                    wait(memory.fill(step));
                }
                2 => memory = wait(memory.copy()),
                3 => {
                    model.iter_mut().for_each(|value| *value = value.wrapping_mul(2));
                    memory = wait(twice.send(memory));
                }
                4 => memory = wait(device.upload(model.clone())),
                _ => assert!(wait(memory.read_range(start..end)) == model[start..end]),
            }
        }
        assert!(wait(memory.read()) == model);
        fails(memory.write(len, vec![1]), ErrorKind::Invalid, &["not within"]);
    }
}

#[test]
fn a_leaked_write_leaves_an_empty_array_and_a_dropped_one_a_whole_array() {
    let (device, len) = (device(), 4 << 20);
    // A write can be done at its first poll, though hardly one so large.
    let mut values = wait(device.zeros::<i32>(len));
    let done = values.write(0, vec![1; len]).now_or_never().is_some();
    let after = wait(values.read());
    assert!(after == vec![1; len] || (!done && after == vec![0; len]));

    let mut write = Box::pin(values.write(0, vec![2; len]));
    let done = (&mut write).now_or_never().is_some();
    std::mem::forget(write);
    assert_eq!(values.len(), if done { len } else { 0 });
}

#[test]
fn a_struct_of_any_size_fills_an_array() {
    #[repr(C)]
    #[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    struct Colour([u8; 3]);
    impl cl_actors::Element for Colour {
        const NAME: &'static str = "Colour";
    }
    let mut pixels = wait(device().zeros::<Colour>(1001));
    wait(pixels.fill(Colour([1, 2, 3])));
    let bytes = pixels.cast::<u32>().unwrap_err().cast::<u8>().unwrap();
    assert_eq!(wait(bytes.read()), [1, 2, 3].repeat(1001));
}

#[test]
fn a_truncated_array_shows_only_its_first_elements() {
    let device = device();
    // SAFETY: no kernel gets the array.
    let lent = wait(unsafe { device.lend() }.send(counting(100_000)));
    let mut values = lent.try_unshare().unwrap();
    values.truncate(200_000);
    assert_eq!(values.len(), 100_000);
    values.truncate(90_000);
    assert!(wait(device.transfer::<_, Vec<i32>>().send(values)) == counting(90_000));
}

#[test]
fn shared_memory_becomes_owned_again_only_for_its_last_holder() {
    let device = device();
    let shared = wait(device.upload(counting(4))).share();
    let other = shared.clone().try_unshare().unwrap_err();
    let doubled =
        twice::<_, Vec<i32>>(&device) * device.transfer::<SharedMemRef<i32>, MemRef<i32>>();
    assert_eq!(wait(doubled.send(other)), evens(4));
    assert_eq!(wait(shared.try_unshare().unwrap().read()), counting(4));
}

#[test]
fn memory_moves_between_devices_and_is_refused_on_the_wrong_one() {
    on_pocl(&[("POCL_DEVICES", "pthread pthread")], || {
        let system = system_with(|_| {});
        let first = system.default_device().unwrap();
        let second = system.device(&(first.info().index + 1).to_string()).unwrap();
        let (here, there) =
            (twice::<MemRef<i32>, MemRef<i32>>(&first), twice::<MemRef<i32>, Vec<i32>>(&second));
        let values = wait(first.upload(counting(4)));
        assert_eq!(wait(there.send(wait(values.to_device(&second)))), evens(4));
        fails(
            there.send(values),
            ErrorKind::Invalid,
            &["to_device", &first.info().to_string(), &second.info().to_string()],
        );

        let across = there * second.transfer() * first.transfer::<_, Vec<i32>>() * here;
        fails(
            second.transfer::<MemRef<i32>, Vec<i32>>().send(wait(first.zeros(1))),
            ErrorKind::Invalid,
            &["to_device"],
        );
        assert_eq!(wait(across.send(wait(first.upload(vec![1; 100_000])))), [4; 100_000]);
    });
}

#[test]
fn other_opencl_code_can_use_the_raw_handles() {
    use opencl3::command_queue as cl;
    let device = device();
    let values = wait(twice::<Vec<i32>, MemRef<i32>>(&device).send(counting(4)));
    wait(values.ready());
    let mut read = [0i32; 4];
    // SAFETY: the handles are alive, and the read has ended when it returns.
    unsafe {
        let queue = cl::create_command_queue(device.raw_context(), device.raw_id(), 0).unwrap();
        cl::enqueue_read_buffer(
            queue,
            values.as_raw(),
            cl::CL_BLOCKING,
            0,
            16,
            read.as_mut_ptr().cast(),
            0,
            std::ptr::null(),
        )
        .unwrap();
    }
    assert_eq!(read, [0, 2, 4, 6]);
}

#[test]
fn running_out_of_memory_is_an_error_after_which_work_goes_on() {
    let device = device_with(|config| config.memory_limit_mib = 8);
    let held = wait(device.zeros::<u8>(6 << 20));
    fails(device.zeros::<u8>(3 << 20), ErrorKind::OutOfMemory, &["3145728", "8388608"]);
    fails(device.upload(vec![0u8; 3 << 20]), ErrorKind::OutOfMemory, &[]);
    fails(device.zeros::<u64>(usize::MAX), ErrorKind::Invalid, &["too large"]);
    drop(held);
    // The pool gives up what it keeps.
    for mib in [3, 7, 1, 8] {
        assert_eq!(wait(wait(device.upload(vec![7u8; mib << 20])).read_range(..1)), [7]);
    }
    device.trim();
    assert_eq!(device.stats().bytes_reserved, 0);
}

#[test]
fn the_pool_keeps_no_more_than_a_few_times_what_is_used() {
    let device = device();
    for mib in 1..=64 {
        wait(wait(device.zeros::<u8>(mib << 20)).ready());
    }
    assert!(device.stats().bytes_reserved <= 256 << 20, "{:?}", device.stats());
}

#[test]
#[ignore = "big: takes all of the device's memory"]
fn big_the_drivers_own_refusal_is_survived() {
    // Each system believes that it has the whole device.
    let (devices, mut held) = ([device(), device()], Vec::new());
    let len = devices[0].info().max_buffer as usize / 2;
    let error = devices.iter().cycle().find_map(|device| {
        cl_actors::block_on(device.zeros::<u8>(len)).map(|memory| held.push(memory)).err()
    });
    assert_eq!(error.unwrap().kind(), ErrorKind::OutOfMemory);
    held.clear();
    for device in &devices {
        assert_eq!(
            wait(twice::<Vec<i32>, Vec<i32>>(device).send(counting(100_000))),
            evens(100_000)
        );
        device.trim();
    }
}

#[test]
#[ignore = "big: needs 10 GiB on the device"]
fn big_fills_and_copies_reach_past_32_bits() {
    let len = (5 << 30) + 1;
    let mut bytes = wait(device().zeros::<u8>(len));
    wait(bytes.fill(7));
    let copy = wait(bytes.copy());
    for start in [0, 1 << 30, (1 << 32) - 1, len - 2] {
        assert_eq!(wait(copy.read_range(start..start + 2)), [7, 7]);
    }
}
