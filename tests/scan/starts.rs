//! A scan's start as an argument: for one scanner, for each row, and from chunk to chunk.

use cl_actors::ErrorKind;
use cl_actors_kernels::{Op, Scan, Scanner};
use cl_actors_tests::{Sample, assert_same, device, fails, seeded, wait};
use futures::future::try_join_all;

use crate::{plain_loop, scanners};

#[test]
fn requests_with_different_starts_share_the_actors_and_a_batch() {
    let device = device();
    let scanner = wait(Scanner::<u64>::exclusive(&device));
    let sums =
        wait(try_join_all((0..300).map(|start| scanner.starting_at(start).send(vec![1, 2]))));
    assert!(sums.into_iter().eq((0..300).map(|start| [start, start + 1])));
    assert_eq!(wait(scanner.send(vec![1, 2])), [0, 1]);
    fails(scanner.starting_at(u64::MAX).send(vec![1, 2]), ErrorKind::Overflow, &["u64"]);
}

#[test]
fn each_row_has_the_bits_that_it_has_alone() {
    let (device, random) = (device(), &mut seeded(3));
    for (tuning, scanner) in scanners(&device, Scan::<f32>::inclusive().start(0.1)) {
        let tile = scanner.tile_len();
        for (rows, row_len) in [(0, 3), (50, 1), (7, 33), (3, tile), (3, tile + 1)] {
            let values = Vec::from_iter((0..rows * row_len).map(|_| f32::small(random) / 3.0));
            let alone = values.chunks(row_len).flat_map(|row| wait(scanner.send(row.to_vec())));
            let on_device = wait(device.upload(values.clone())).share();
            let together = wait(wait(scanner.send_rows(on_device, row_len)).read());
            assert_same(&together, &Vec::from_iter(alone), (tuning, rows, row_len));
        }
        let five = wait(device.zeros(5)).share();
        fails(scanner.send_rows(five, 2), ErrorKind::Invalid, &["5 values", "rows of 2"]);
    }
}

#[test]
fn a_minimum_carries_over_chunks_that_end_inside_a_tile() {
    let device = device();
    let values = [9, 7, 8, 8, 5, 6];
    for (tuning, scanner) in scanners(&device, Scan::<u32>::inclusive().op(Op::Min)) {
        let (first, carry) = wait(scanner.send_chunk(values[..3].to_vec(), None, false));
        let (second, _) = wait(scanner.send_chunk(values[3..].to_vec(), Some(carry), true));
        assert_same(
            &[first, second].concat(),
            &plain_loop(&values, Op::Min, true, u32::MAX).0,
            tuning,
        );
    }
}
