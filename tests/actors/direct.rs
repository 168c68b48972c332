//! Actors whose senders may launch for them.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{ThreadId, current};

use cl_actors::{Device, Error, ErrorKind, MemRef, NdRange, Pipeline, Reply};
use cl_actors_tests::{device, fails, wait};

use crate::{each, program, spawn};

/// Holds up a closure until the test lets it go on.
struct Gate(Sender<()>, Mutex<Receiver<()>>);

impl Gate {
    /// The gate, what tells that a closure has entered it, and what opens it when dropped.
    fn new() -> (Self, Receiver<()>, Sender<()>) {
        let ((enter, entered), (open, opened)) = (mpsc::channel(), mpsc::channel());
        (Self(enter, Mutex::new(opened)), entered, open)
    }

    fn pass(&self) {
        self.0.send(()).unwrap();
        self.1.lock().unwrap().recv().unwrap_err();
    }
}

/// Keeps the device's thread in another actor's closure until the result is dropped.
fn occupy_thread(device: &Device) -> (Sender<()>, Reply<Vec<i32>>) {
    let (gate, entered, open) = Gate::new();
    let declared = program(device).kernel::<Vec<i32>>("twice").in_out::<Vec<i32>>();
    let actor = spawn!(declared.range(move |values| {
        gate.pass();
        each(values)
    }));
    let reply = actor.try_send(vec![1]).unwrap();
    entered.recv().unwrap();
    (open, reply)
}

type Adder = Pipeline<(Vec<i32>, i32), MemRef<i32>>;
type Seen = Arc<Mutex<Vec<(i32, ThreadId)>>>;

/// A direct actor that notes each message's number and the thread that configured it. It waits at the
/// gate for the number 0, and rejects negative ones.
fn noting(device: &Device, gate: Gate) -> (Adder, Seen) {
    let seen = Seen::default();
    let notes = seen.clone();
    let declared = program(device).kernel::<(Vec<i32>, i32)>("add").in_out().scalar_sent();
    let actor = spawn!(declared.direct().try_range(move |&(_, number)| {
        notes.lock().unwrap().push((number, current().id()));
        match number {
            0 => gate.pass(),
            ..0 => return Err(Error::invalid("negative")),
            _ => {}
        }
        Ok(NdRange::new(1))
    }));
    (actor, seen)
}

#[test]
fn a_sender_configures_an_idle_actor_but_overtakes_no_waiting_message() {
    let (device, (gate, entered, open)) = (device(), Gate::new());
    let (actor, seen) = noting(&device, gate);
    let send = |number| actor.try_send((vec![10], number)).unwrap();
    wait(wait(send(9)).read());

    let occupied = occupy_thread(&device);
    let (busy, waiting) = std::thread::scope(|scope| {
        let busy = scope.spawn(|| send(0));
        entered.recv().unwrap();
        let waiting = send(1);
        drop(open);
        (busy.join().unwrap(), waiting)
    });
    // The actor is free again, but its mailbox is not empty.
    let last = send(2);
    drop(occupied);
    assert_eq!([busy, waiting, last].map(|reply| wait(wait(reply).read())[0]), [10, 11, 12]);
    let on_sender = |&(number, thread): &(i32, ThreadId)| (number, thread == current().id());
    let seen = Vec::from_iter(seen.lock().unwrap().iter().map(on_sender));
    assert_eq!(seen, [(9, true), (0, false), (1, false), (2, false)]);
}

#[test]
fn a_sender_launches_with_pooled_memory_and_leaves_allocating_to_the_devices_thread() {
    let device = device();
    let (actor, _) = noting(&device, Gate::new().0);
    wait(wait(actor.send((vec![1], 1))).read());
    for (len, launches) in [(1, 1), (10_000, 0)] {
        let (occupied, before) = (occupy_thread(&device), device.stats());
        let reply = actor.try_send((vec![1; len], 1)).unwrap();
        let after = device.stats();
        assert_eq!(
            (after.launches - before.launches, after.allocations),
            (launches, before.allocations)
        );
        drop(occupied);
        assert_eq!(wait(wait(reply).read())[0], 2);
    }
}

#[test]
fn an_actor_is_free_again_when_its_error_moves_on() {
    struct OnDrop(Box<dyn Fn() + Send>);
    impl Drop for OnDrop {
        fn drop(&mut self) {
            (self.0)();
        }
    }
    let (actor, seen) = noting(&device(), Gate::new().0);
    let again = actor.clone();
    let carried = OnDrop(Box::new(move || drop(again.try_send((vec![1], -2)).unwrap())));
    fails(actor.carrying().send(((vec![1], -1), carried)), ErrorKind::Invalid, &["negative"]);
    assert_eq!(*seen.lock().unwrap(), [(-1, current().id()), (-2, current().id())]);
}

#[test]
fn a_direct_actor_can_follow_itself() {
    let device = device();
    let declared = program(&device).kernel::<MemRef<i32>>("twice").in_out::<MemRef<i32>>();
    let twice = spawn!(declared.range(each).direct());
    assert_eq!(wait(wait((&twice * &twice).send(wait(device.upload(vec![1])))).read()), [4]);
}
