//! How a user describes a kernel's arguments and range.

use std::marker::PhantomData;
use std::sync::Arc;

use super::argument::{Argument, InitialContent, Of, Role, ScalarBytes};
use super::declared::Declared;
use super::message::{AllUsed, Append, Assemble, HasRange, Message, NoRange, Remaining, WithRange};
use super::{NdRange, Program, actor};
use crate::error::{Error, Result};
use crate::memory::{ArrayType, Element, Erase, Memory, SharedMemRef, State, Status, Writable};
use crate::pipeline::{Pipeline, pack, peek, unpack};

/// A builder that declares a kernel's arguments and range, and spawns it as an actor for messages of
/// type `M`.
///
/// Call one method for each of the kernel's parameters, in their order. Some take the message's
/// next part (`Rest` holds those left), and some add a part to the reply (`Out` holds those so
/// far). A reply of several parts is a tuple.
///
/// | Method | Takes a part | Adds a part | The kernel's parameter |
/// |---|---|---|---|
/// | [`input`](Self::input) | an array | | `global const T*` or `constant T*` |
/// | [`optional_input`](Self::optional_input) | an array or `None` | | the same, or null |
/// | [`input_kept`](Self::input_kept) | an array | that array, shared | the same |
/// | [`in_out`](Self::in_out) | an array | that array | `global T*` |
/// | [`output`](Self::output), [`whole_output`](Self::whole_output), [`output_over`](Self::output_over) | | an array | `global T*` |
/// | [`image`](Self::image) | an image | | `read_only image2d_t` or `image3d_t` |
/// | [`image_output`](Self::image_output) | | an image | `write_only image2d_t` or `image3d_t` |
/// | [`sampler`](Self::sampler) | | | `sampler_t` |
/// | [`state`](Self::state) | | | `global T*`, `global const T*` or `constant T*` |
/// | [`scratch`](Self::scratch), [`persistent`](Self::persistent) | | | `global T*` |
/// | [`local`](Self::local) | | | `local T*` |
/// | [`scalar`](Self::scalar), [`scalar_with`](Self::scalar_with), [`generation`](Self::generation) | | | `T` |
/// | [`scalar_sent`](Self::scalar_sent) | a value | | `T` |
/// | [`status`](Self::status) | | | `global uint*` |
/// | [`carry`](Self::carry) | anything | that part | none |
/// | [`skip`](Self::skip) | anything | | none |
///
/// Closures get the whole message, and run on the device's thread for each one: keep them short.
#[must_use = "a declaration does nothing until it is spawned"]
pub struct Declaration<M, Rest, Out, Range = NoRange> {
    pub(super) declared: Box<Declared>,
    types: PhantomData<fn(M, Rest, Out, Range)>,
}

pub(super) type Longer<Out, T> = <Out as Append<T>>::Longer;
type ElementOf<Rest> = <<Rest as Remaining>::First as Memory>::Element;
type Kept<Rest> = SharedMemRef<ElementOf<Rest>>;

impl<M: Message, Rest, Out, Range> Declaration<M, Rest, Out, Range> {
    pub(super) fn new(program: Program, kernel: &str) -> Self {
        Self { declared: Declared::new(program, kernel), types: PhantomData }
    }

    pub(super) fn with<T: Element, NewRest, NewOut>(
        mut self,
        role: Role,
        given: Option<ArrayType>,
    ) -> Declaration<M, NewRest, NewOut, Range> {
        self.declared.add(Argument::new::<T>(role, given));
        self.retyped()
    }

    pub(super) fn retyped<NewRest, NewOut, NewRange>(
        self,
    ) -> Declaration<M, NewRest, NewOut, NewRange> {
        Declaration { declared: self.declared, types: PhantomData }
    }

    pub(super) fn of<T>(function: impl Fn(&M) -> T + Send + Sync + 'static) -> Of<T> {
        Box::new(move |message| function(peek(message)))
    }

    /// An array that the kernel only reads.
    pub fn input(self) -> Declaration<M, Rest::Rest, Out, Range>
    where
        Rest: Remaining<First: Memory>,
    {
        self.with::<ElementOf<Rest>, _, _>(Role::Input(ArrayType::of::<Rest::First>()), None)
    }

    /// An array that the kernel only reads, and that goes on in the reply, on the device.
    pub fn input_kept(self) -> Declaration<M, Rest::Rest, Longer<Out, Kept<Rest>>, Range>
    where
        Rest: Remaining<First: Memory>,
        Out: Append<Kept<Rest>>,
    {
        let given = ArrayType::of::<Kept<Rest>>();
        self.with::<ElementOf<Rest>, _, _>(Role::Input(ArrayType::of::<Rest::First>()), Some(given))
    }

    /// An [`input`](Self::input) that is an `Option<SharedMemRef<T>>`. `None` is a null pointer.
    pub fn optional_input<T: Element>(self) -> Declaration<M, Rest::Rest, Out, Range>
    where
        Rest: Remaining<First = Option<SharedMemRef<T>>>,
    {
        let region = |part| Some(unpack::<Rest::First>(part)?.into_data().into_region());
        self.with::<T, _, _>(Role::Optional(region), None)
    }

    /// An array that the kernel changes in place, and that the reply holds as an `R`.
    pub fn in_out<R>(self) -> Declaration<M, Rest::Rest, Longer<Out, R>, Range>
    where
        Rest: Remaining<First: Writable>,
        Out: Append<R>,
        R: Memory<Element = ElementOf<Rest>>,
    {
        self.with::<R::Element, _, _>(
            Role::InOut(ArrayType::of::<Rest::First>()),
            Some(ArrayType::of::<R>()),
        )
    }

    /// A new array of `len` zeros, which the reply holds as an `R`.
    pub fn output<R: Memory>(
        self,
        len: impl Fn(&M) -> usize + Send + Sync + 'static,
    ) -> Declaration<M, Rest, Longer<Out, R>, Range>
    where
        Out: Append<R>,
    {
        self.with::<R::Element, _, _>(
            Role::New(Self::of(len), InitialContent::Zeros),
            Some(ArrayType::of::<R>()),
        )
    }

    /// An [`output`](Self::output) that is not zeroed, on the promise that the kernel writes every
    /// element. Otherwise the reply would show an earlier request's data.
    pub fn whole_output<R: Memory>(
        self,
        len: impl Fn(&M) -> usize + Send + Sync + 'static,
    ) -> Declaration<M, Rest, Longer<Out, R>, Range>
    where
        Out: Append<R>,
    {
        self.with::<R::Element, _, _>(
            Role::New(Self::of(len), InitialContent::Anything),
            Some(ArrayType::of::<R>()),
        )
    }

    /// A [`whole_output`](Self::whole_output) that takes over the buffer of an earlier
    /// [`input`](Self::input) or [`optional_input`](Self::optional_input), if that has the same size and
    /// the request holds its only handle.
    /// `parameter` counts the kernel's parameters from 0. The kernel must be right either way.
    pub fn output_over<R: Memory>(
        self,
        parameter: usize,
        len: impl Fn(&M) -> usize + Send + Sync + 'static,
    ) -> Declaration<M, Rest, Longer<Out, R>, Range>
    where
        Out: Append<R>,
    {
        let place = self.declared.index_of(parameter);
        self.with::<R::Element, _, _>(
            Role::New(Self::of(len), InitialContent::InputAt(place)),
            Some(ArrayType::of::<R>()),
        )
    }

    /// An array that lasts from message to message; see [`State`]. The kernel may write it unless its
    /// pointer is `const`. Several actors can be given the same state.
    pub fn state<T: Element>(self, state: &State<T>) -> Self {
        self.with::<T, _, _>(Role::State { cell: state.cell.clone(), is_written: true }, None)
    }

    /// `len` zeros in global memory, for this launch alone.
    pub fn scratch<T: Element>(self, len: impl Fn(&M) -> usize + Send + Sync + 'static) -> Self {
        self.with::<T, _, _>(Role::New(Self::of(len), InitialContent::Zeros), None)
    }

    /// At least `len` elements of global memory that are not cleared between launches. They hold
    /// zeros when [`generation`](Self::generation) is 1, and else what this actor's earlier launches
    /// left. No two launches use the memory at once. It may be reset to zeros before any launch, and
    /// always is after an interrupted launch. Use it for scratch that is tagged with the generation,
    /// and [`state`](Self::state) for what must last.
    pub fn persistent<T: Element>(self, len: impl Fn(&M) -> usize + Send + Sync + 'static) -> Self {
        self.with::<T, _, _>(Role::Persistent(Self::of(len)), None)
    }

    /// A `uint` that counts the launches since the [`persistent`](Self::persistent) memory was
    /// zeroed: from 1, and below 2<sup>30</sup>.
    pub fn generation(self) -> Self {
        self.with::<u32, _, _>(Role::Generation, None)
    }

    /// `len` elements of local memory for each work-group.
    pub fn local<T: Element>(self, len: impl Fn(&M) -> usize + Send + Sync + 'static) -> Self {
        self.with::<T, _, _>(Role::Local(Self::of(len)), None)
    }

    /// A value that is the same for every message.
    pub fn scalar<T: Element>(self, value: T) -> Self {
        self.with::<T, _, _>(Role::constant(bytemuck::bytes_of(&value)), None)
    }

    /// A value that is computed from the message.
    pub fn scalar_with<T: Element>(self, value: impl Fn(&M) -> T + Send + Sync + 'static) -> Self {
        self.with::<T, _, _>(
            Role::Scalar(Self::of(move |message| {
                ScalarBytes::from_slice(bytemuck::bytes_of(&value(message)))
            })),
            None,
        )
    }

    /// A value that is the message's next part.
    pub fn scalar_sent(self) -> Declaration<M, Rest::Rest, Out, Range>
    where
        Rest: Remaining<First: Element>,
    {
        let bytes =
            |part| ScalarBytes::from_slice(bytemuck::bytes_of(&unpack::<Rest::First>(part)));
        self.with::<Rest::First, _, _>(Role::Sent(bytes), None)
    }

    /// A [`Status`], through which the kernel can fail its request with the error that `explain`
    /// makes of it. The failure shows when the host next waits for data that came from this launch.
    /// Later kernels still run on that data, so one that indexes by it must check its bounds.
    pub fn status(self, explain: impl Fn(Status) -> Error + Send + Sync + 'static) -> Self {
        self.with::<u32, _, _>(Role::Status(Arc::new(explain)), None)
    }

    /// Passes the message's next part on to the reply, untouched.
    pub fn carry(self) -> Declaration<M, Rest::Rest, Longer<Out, Rest::First>, Range>
    where
        Rest: Remaining,
        Out: Append<Rest::First>,
    {
        self.with::<u8, _, _>(Role::Carry, None)
    }

    /// Drops the message's next part, which only the closures look at.
    pub fn skip(self) -> Declaration<M, Rest::Rest, Out, Range>
    where
        Rest: Remaining,
    {
        self.with::<u8, _, _>(Role::Skip, None)
    }

    /// The range for each message.
    pub fn range(
        self,
        range: impl Fn(&M) -> NdRange + Send + Sync + 'static,
    ) -> Declaration<M, Rest, Out, WithRange> {
        self.try_range(move |message| Ok(range(message)))
    }

    /// The range for each message, or an error that rejects it. This runs before the other closures.
    pub fn try_range(
        mut self,
        range: impl Fn(&M) -> Result<NdRange> + Send + Sync + 'static,
    ) -> Declaration<M, Rest, Out, WithRange> {
        self.declared.range = Some(Self::of(range));
        self.retyped()
    }

    /// Lets a sender that finds the actor idle and its mailbox empty run the closures and enqueue the
    /// kernel itself. That saves a change of thread, which can cost as much as a launch. A launch that
    /// would have to wait for a lock or an allocation still goes to the device's thread.
    pub fn direct(mut self) -> Self {
        self.declared.direct = true;
        self
    }

    /// The stage's name in errors and traces, instead of the kernel's.
    pub fn named(mut self, name: &str) -> Self {
        self.declared.stage = name.into();
        self
    }

    /// Checks the declaration against the kernel's signature, and starts the actor. It stops when
    /// the last pipeline that holds it is dropped.
    ///
    /// # Safety
    /// For every message that can reach the actor and that its range accepts, the kernel must
    /// - stay inside its buffers, and inside its images unless a sampler keeps it there;
    /// - not write to an input;
    /// - write every element of a [`whole_output`](Self::whole_output) or
    ///   [`output_over`](Self::output_over) that safe code can then read, unless it fails the request.
    ///
    /// This must hold whatever the buffers can contain:
    /// - The arrays of a pipeline that you hand to others can hold any values. If the kernel relies on
    ///   their content, keep its pipeline private, behind the stages that make that content. Those
    ///   stages must make it even when they fail the request, since later kernels still run.
    /// - A `whole_output` starts with any values, and whoever has a [`State`] can give it any.
    /// - [`persistent`](Self::persistent) memory holds zeros, or what any earlier launches of this actor
    ///   left, with other lengths and including those that failed their requests.
    ///
    /// On a CPU device a kernel runs in this process, and can otherwise corrupt its memory.
    pub unsafe fn spawn(
        self,
    ) -> impl Future<Output = Result<Pipeline<M, Out::Reply>>> + Send + use<M, Rest, Out, Range>
    where
        Rest: AllUsed,
        Range: HasRange,
        Out: Assemble + 'static,
    {
        let ends = actor::Ends {
            part: |message, index| peek::<M>(message).part(index),
            into_parts: |message| unpack::<M>(message).into_parts(),
            assemble: |parts| pack(Out::assemble(parts)),
        };
        let stage = actor::spawn(self.declared, ends);
        async { stage.await.map(Pipeline::new) }
    }
}
