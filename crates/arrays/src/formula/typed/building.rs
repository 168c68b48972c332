//! The graph that a closure adds to while [`Formula::new`](super::Formula::new) runs it.
//!
//! The graph belongs to the thread, so that values can be `Copy` and need no lifetime.

use std::cell::RefCell;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::Result;
use crate::formula::graph::{Graph, Id, Origin};

/// A value of the formula with this serial number.
#[derive(Clone, Copy, Debug)]
pub struct Handle {
    formula: u64,
    id: Id,
}

struct Building {
    serial: u64,
    /// The graph, or the first thing that was wrong with it.
    graph: Result<Graph>,
}

thread_local! {
    static BUILDING: RefCell<Option<Building>> = const { RefCell::new(None) };
}

/// Puts back the formula that was being built before, even if the closure panics.
struct Outer(Option<Building>);

impl Drop for Outer {
    fn drop(&mut self) {
        BUILDING.set(self.0.take());
    }
}

/// The graph of the values that `results` makes.
#[track_caller]
pub(super) fn build(results: impl FnOnce() -> Vec<Handle>) -> Result<Graph> {
    static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
    let serial = NEXT_SERIAL.fetch_add(1, Ordering::Relaxed);
    let graph = Ok(Graph::new("".into(), Origin::Code(Location::caller())));
    let _outer = Outer(BUILDING.replace(Some(Building { serial, graph })));
    add(&results(), |graph, results| {
        graph.results = results.to_vec();
        if results.is_empty() { graph.refuse("a formula needs a result") } else { Ok(0) }
    });
    BUILDING.take().expect("it was put there above").graph
}

/// Adds the value that `make` makes of these operands.
#[track_caller]
pub(super) fn add(
    operands: &[Handle],
    make: impl FnOnce(&mut Graph, &[Id]) -> Result<Id>,
) -> Handle {
    let origin = Origin::Code(Location::caller());
    let added = BUILDING.with_borrow_mut(|building| {
        let Building { serial, graph } = building.as_mut()?;
        let made = graph.as_mut().map_err(|error| error.clone()).and_then(|graph| {
            graph.origin = origin;
            if operands.iter().any(|operand| operand.formula != *serial) {
                return graph.refuse("this value belongs to another formula");
            }
            make(graph, &Vec::from_iter(operands.iter().map(|operand| operand.id)))
        });
        let id = made.unwrap_or_else(|error| {
            *graph = Err(error);
            0
        });
        Some(Handle { formula: *serial, id })
    });
    added.expect("a formula's values can be used only inside the closure of Formula::new")
}
