//! Device arrays that last from message to message.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;

use super::transfer::convert;
use super::{ArrayType, Data, Element, Erase, MemRef, Memory, Region, operations};
use crate::device::{Attempt, Device, LaneGuard};
use crate::error::{Error, Result};
use crate::pipeline::{
    Parcel, Pipeline, Queue, Reply, Resource, Resources, Setting, Stage, Visit, pack, unpack,
};

/// An array on a device that lasts from message to message. Give it to kernel actors with
/// [`Declaration::state`](crate::Declaration::state). Clones are handles to the same array.
///
/// Requests use it one at a time, in the order in which they were admitted, which for one pipeline is
/// the order in which they were started. A request makes all of its
/// changes or none: if it is rejected, cancelled or late before its last launch with state, or if one
/// of those kernels fails it through a status, the next request finds the state as it was.
///
/// ```
/// use cl_actors::NdRange;
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let program = device.build("kernel void add(int x, global int* total) { *total += x; }").await?;
/// let total = device.state(vec![0]).await?;
/// let add = program.kernel::<i32>("add").scalar_sent().state(&total).range(|_| NdRange::new(1));
/// // SAFETY: the state has one element.
/// let add = unsafe { add.spawn() }.await?;
///
/// add.send(3).await?;
/// add.send(4).await?;
/// assert_eq!(total.read().await?, [7]);
/// # Ok(()) }
/// ```
pub struct State<T> {
    pub(crate) cell: Arc<StateCell>,
    element: PhantomData<T>,
}

/// A state without its element type. Only the request whose turn it is touches the content.
#[derive(Debug)]
pub(crate) struct StateCell {
    pub device: Device,
    pub bytes: usize,
    queue: Queue,
    content: Mutex<Content>,
}

#[derive(Debug)]
struct Content {
    current: Region,
    /// The array as the present turn found it, if that turn may have to be undone.
    backup: Option<Region>,
}

impl StateCell {
    pub fn region(&self) -> Region {
        self.content.lock().current.clone()
    }

    /// Copies the array, unless this turn has done so.
    pub fn back_up(&self, guard: &mut LaneGuard) -> Attempt<()> {
        let Content { current, backup } = &mut *self.content.lock();
        if backup.is_none() {
            *backup = Some(current.duplicate(guard)?);
        }
        Ok(())
    }
}

impl Resource for StateCell {
    fn queue(&self) -> &Queue {
        &self.queue
    }

    fn end_turn(&self, keep: bool) {
        let Content { current, backup } = &mut *self.content.lock();
        if let Some(backup) = backup.take().filter(|_| !keep) {
            *current = backup;
        }
    }
}

impl Device {
    /// State that starts with these values, which may be on the host or on this device. Its length
    /// never changes.
    pub async fn state<M: Memory>(&self, values: M) -> Result<State<M::Element>> {
        let current = self.completed().send(values).await?;
        let cell = StateCell {
            device: self.clone(),
            bytes: current.bytes,
            queue: Queue::default(),
            content: Mutex::new(Content { current, backup: None }),
        };
        Ok(State { cell: Arc::new(cell), element: PhantomData })
    }

    /// A stage that gives an array as memory of its own, once no kernel can fail it any more.
    fn completed<M: Memory>(&self) -> Pipeline<M, Region> {
        let complete = async |values: MemRef<M::Element>| {
            let mut region = values.into_data().into_region();
            operations::ready(region.clone()).await?;
            region.settle();
            Ok(Region { checks: Default::default(), ..region })
        };
        Pipeline::from_async("state", complete) * self.transfer()
    }
}

impl<T: Element> State<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.cell.bytes / size_of::<T>()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.cell.bytes == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.cell.device
    }

    /// Its elements, as the requests that were admitted before this one leave them.
    pub fn read(&self) -> Reply<Vec<T>> {
        Pipeline::new(self.cell.reading(ArrayType::of::<Vec<T>>())).send(())
    }

    /// The same as an array on the device.
    pub fn copy(&self) -> Reply<MemRef<T>> {
        Pipeline::new(self.cell.reading(ArrayType::of::<MemRef<T>>())).send(())
    }

    /// Gives it other values, of the same length, and answers with those that it had.
    pub fn replace<M: Memory<Element = T>>(&self, values: M) -> Reply<MemRef<T>> {
        let swap = self.cell.stage("replace", |cell, values, visit| {
            let new: Region = unpack(values);
            let [given, own] = [new.bytes, cell.bytes].map(|bytes| bytes / size_of::<T>());
            if given != own {
                let problem = format!("{given} values cannot replace a state of {own}");
                return visit.answer(Err(Error::invalid(problem)));
            }
            let old = std::mem::replace(&mut cell.content.lock().current, new);
            visit.answer(Ok(pack(MemRef::<T>::from_data(Data::Device(old)))));
        });
        (Pipeline::new(swap) * self.device().completed()).send(values)
    }
}

impl StateCell {
    /// A stage that works in its request's turn. It is served after a shutdown too.
    fn stage(
        self: &Arc<Self>,
        name: &str,
        work: impl Fn(&Self, Parcel, Visit) + Copy + Send + Sync + 'static,
    ) -> Stage {
        let resources = Resources::of([self.clone() as Arc<dyn Resource>]);
        let (cell, poll) = (self.clone(), self.device.core().setting.poll);
        let setting = Setting { resources, poll, ..Setting::default() };
        Stage::visited(name, setting, move |input, visit| {
            let cell = cell.clone();
            visit.in_turn(move |visit| work(&cell, input, visit));
        })
    }

    /// `to` is no shared array, which would change under its holders.
    fn reading(self: &Arc<Self>, to: ArrayType) -> Stage {
        self.stage("read", move |cell, _, visit| {
            convert(
                &cell.device,
                visit,
                Data::Device(cell.region()),
                to.form,
                move |visit, data| {
                    visit.answer(Ok((to.from_data)(data)));
                },
            );
        })
    }
}

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self { cell: self.cell.clone(), element: PhantomData }
    }
}

impl<T: Element> fmt::Debug for State<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "State<{}>({} on {})", T::NAME, self.len(), self.device().name())
    }
}
