//! One launch of a pass's kernel as an actor, in each of the roles that it can have.

use std::any::Any;
use std::sync::Arc;

use cl_actors::{
    AnyArray, Dynamic, DynamicDeclaration, Error, MemRef, NdRange, Pipeline, Program, Result,
    Status,
};

use super::hooks::{Hooks, Store};
use super::layout::Layout;
use super::pass::Fault;
use crate::blocks::look_back_words;
use crate::route::{Bytes, typed};

/// A message to a pass.
#[derive(Clone, Debug)]
pub struct PassCall {
    /// Its arrays.
    pub arrays: Vec<Bytes>,
    /// Its scalars.
    pub scalars: Vec<ScalarValue>,
    /// The number of places, for a pass without a lead.
    pub len: usize,
}

/// One of a pass's scalars.
#[derive(Clone, Debug)]
pub enum ScalarValue {
    /// The value's bytes in memory, as the low ones of a word.
    Bits(u64),
    /// An array of one element.
    OnDevice(Bytes),
}

pub(super) type Explain = Arc<dyn Fn(Fault) -> Error + Send + Sync>;

/// What all launches of a pass share.
#[derive(Debug)]
pub(super) struct Kernel {
    pub hooks: Hooks,
    pub layout: Layout,
}

/// Where a call's places lie among those of all chunks.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    /// The call's places, or the bound on them.
    pub len: usize,
    pub origin: usize,
    pub all_tiles: usize,
    pub chunk: usize,
}

impl Extent {
    pub fn words(self) -> [u64; 4] {
        [self.len, self.origin, self.all_tiles, self.chunk].map(|size| size as u64)
    }
}

/// What a launch does; see `operands.cl`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Totals(usize),
    Whole,
    Part,
    Finish,
}

impl Role {
    pub fn writes(self, store: Store) -> bool {
        match self {
            Self::Totals(_) => false,
            Self::Whole => true,
            Self::Part => store != Store::Single,
            Self::Finish => store == Store::Single,
        }
    }
}

pub(super) struct Context {
    extent: Extent,
    /// The bits of each scalar, or why the call is refused.
    bits: Result<Vec<u64>>,
}

impl Context {
    fn bits(&self, scalar: usize) -> u64 {
        self.bits.as_ref().map_or(0, |bits| bits[scalar])
    }
}

pub(super) type Parts = Vec<Box<dyn Any + Send>>;
type Declaration = DynamicDeclaration<Context>;

impl Kernel {
    /// The extent of a call that is not in chunks. A length of the lead that the host has learnt becomes
    /// its bound.
    pub fn extent_of(&self, call: &mut PassCall) -> Extent {
        if let Some(lead) = self.hooks.lead.and_then(|lead| call.arrays.get_mut(lead)) {
            *lead = typed(AnyArray::new(lead.clone()).tightened());
        }
        let len = self.bound_of(call);
        Extent { len, all_tiles: self.layout.tiles(len), ..Extent::default() }
    }

    /// The most places that a call can have.
    pub fn bound_of(&self, call: &PassCall) -> usize {
        let lead = self
            .hooks
            .lead
            .and_then(|lead| Some((call.arrays.get(lead)?, self.hooks.arrays[lead])));
        lead.map_or(call.len, |(array, stored)| array.max_len() / stored.bytes)
    }

    /// The scalars' bits, if the kernel stays inside this call's memory.
    pub fn check(&self, call: &PassCall, len: usize) -> Result<Vec<u64>> {
        let hooks = &self.hooks;
        if (call.arrays.len(), call.scalars.len()) != (hooks.arrays.len(), hooks.scalars.len()) {
            return Err(Error::invalid("the call does not have the pass's arrays and scalars"));
        }
        let bits = call.scalars.iter().zip(&hooks.scalars).map(|both| match both {
            (ScalarValue::Bits(bits), _) => Ok(*bits),
            (ScalarValue::OnDevice(memory), (stored, true))
                if AnyArray::new(memory.clone()).is_measured() && memory.len() == stored.bytes =>
            {
                Ok(0)
            }
            _ => Err(Error::invalid("a scalar on the device must be known to have one element")),
        });
        let bits = bits.collect::<Result<Vec<_>>>()?;
        for stream in &hooks.streams {
            let room = call.arrays[stream.array].max_len() / hooks.arrays[stream.array].bytes;
            let shift = stream.shift.map_or(0, |scalar| bits[scalar]);
            if len > 0 && shift.saturating_add(len as u64) > room as u64 {
                return Err(Error::invalid(format!(
                    "an array of {room} elements is short of {len} places"
                )));
            }
        }
        if len >= u32::MAX as usize
            && hooks.outputs_that(|store| matches!(store, Store::Marked { .. })).count() > 0
        {
            return Err(Error::invalid("a scatter takes fewer than 2^32 - 1 indices"));
        }
        Ok(bits)
    }

    /// The message for a launch. Its parts are in the order of [`declare`](Self::declare).
    pub fn message(
        &self,
        role: Role,
        call: PassCall,
        extent: Extent,
        ledger: Option<MemRef<u8>>,
    ) -> Dynamic<Context> {
        let context = Context { extent, bits: self.check(&call, extent.len) };
        let (hooks, mut parts) = (&self.hooks, input_parts(&self.hooks, call));
        let absent = hooks.outputs.iter().filter(|(store, _)| !role.writes(*store));
        let mut nulls: usize =
            absent.map(|(store, _)| if *store == Store::Kept { 2 } else { 1 }).sum();
        nulls += usize::from(role == Role::Whole && hooks.has_ledger() && !self.keeps_ledger());
        parts.extend((0..nulls).map(|_| Box::new(None::<Bytes>) as _));
        parts.extend(ledger.map(|ledger| Box::new(ledger) as _));
        Dynamic { context, parts }
    }

    /// Whether a launch in the role [`Role::Whole`] needs a ledger, which then stays with its actor.
    fn keeps_ledger(&self) -> bool {
        self.layout.tiling.tuning.look_back && !self.hooks.folds.is_empty()
    }

    fn ledger_bytes(&self, extent: Extent) -> usize {
        let (stages, folds) = (self.hooks.stages(), self.hooks.folds.len());
        8 * (2
            + 2 * stages
            + 2 * folds * extent.all_tiles
            + stages * (self.layout.tiles(extent.len) + 1))
    }

    /// The actor for a role. Its reply has the outputs that the role writes, and then the ledger unless
    /// the role is [`Role::Whole`]. With `opens_ledger` it makes the ledger, and otherwise it is sent one.
    pub async fn spawn(
        self: &Arc<Self>,
        program: &Program,
        role: Role,
        opens_ledger: bool,
        explain: &Explain,
    ) -> Result<Pipeline<Dynamic<Context>, Parts>> {
        let (hooks, layout, this) = (&self.hooks, self.layout, self.clone());
        let kernel =
            program.dynamic_kernel(if role == Role::Finish { "finish_pass" } else { "run_pass" });
        let phase = match role {
            Role::Totals(stage) => stage,
            Role::Whole => hooks.stages(),
            Role::Part | Role::Finish => hooks.stages() + 1,
        };
        let mut declared = declare(kernel.named(&hooks.name).direct(), hooks, role)
            .scalar_with(|message| message.context.extent.words())
            .scalar(phase as u32);
        let ledger_bytes =
            move |message: &Dynamic<Context>| this.ledger_bytes(message.context.extent);
        declared = match role {
            _ if !hooks.has_ledger() => declared,
            Role::Whole if self.keeps_ledger() => declared.persistent::<u8>(ledger_bytes),
            Role::Whole => null(declared),
            _ if opens_ledger => declared.whole_output::<MemRef<u8>>(ledger_bytes),
            _ => declared.next_part::<MemRef<u8>>().in_out::<MemRef<u8>>(),
        };
        let stages = hooks.stages();
        if layout.tiling.tuning.look_back && stages > 0 {
            let words = move |message: &Dynamic<Context>| match role {
                Role::Finish => 1,
                _ => stages * look_back_words(layout.tiles(message.context.extent.len)),
            };
            declared = declared.persistent::<u32>(words).generation();
        }
        if hooks.can_fail {
            let explain = explain.clone();
            declared = declared.status(move |status| explain(fault_of(status)));
        }
        let declared =
            declared.try_range(move |Dynamic { context, .. }| match (&context.bits, role) {
                (Err(error), _) => Err(error.clone()),
                (Ok(_), Role::Finish) => Ok(NdRange::groups(1, layout.tiling.tuning.group_size)),
                (Ok(_), _) => Ok(layout.tiling.groups(layout.tiles(context.extent.len))),
            });
        // SAFETY: `check` sees that each stream has room for the pass's places, and the kernel tests every
        // other index. It writes each output up to the length that the output gets, and reads a place
        // before it writes it. The ledger stays among these actors, whose phases fill it before its use,
        // and the count in a persistent one is 0 after each launch. A selection keeps the same places in
        // each phase, and on a CPU also stays below the next tile's base.
        unsafe { declared.spawn() }.await
    }
}

fn null<C: Send + 'static>(declared: DynamicDeclaration<C>) -> DynamicDeclaration<C> {
    declared.next_part::<Option<Bytes>>().optional_input()
}

/// The parts of a message for [`declare_inputs`].
pub(super) fn input_parts(hooks: &Hooks, call: PassCall) -> Parts {
    let mut parts = Parts::with_capacity(8);
    parts.extend(call.arrays.into_iter().map(|array| Box::new(array) as _));
    for (scalar, _) in call.scalars.into_iter().zip(&hooks.scalars).filter(|(_, own)| own.1) {
        parts.push(Box::new(if let ScalarValue::OnDevice(memory) = scalar {
            Some(memory)
        } else {
            None
        }));
    }
    parts
}

/// Declares the arrays and the scalars, whose `bits` are in a message's context. It also gives the number
/// of each array's parameter.
pub(super) fn declare_inputs<C: Send + 'static>(
    mut declared: DynamicDeclaration<C>,
    hooks: &Hooks,
    bits: fn(&C, usize) -> u64,
) -> (DynamicDeclaration<C>, Vec<usize>) {
    let (mut parameters, mut next) = (Vec::new(), 0);
    for array in 0..hooks.arrays.len() {
        declared = declared.next_part::<Bytes>().input();
        parameters.push(next);
        (declared, next) = match hooks.has_extent(array) {
            true => (declared.with_extent(), next + 3),
            false => {
                let bytes =
                    move |parts: &Parts| parts[array].downcast_ref().map_or(0, Bytes::len) as u64;
                (declared.scalar_with(move |message| bytes(&message.parts)), next + 2)
            }
        };
    }
    for (scalar, &(_, may_be_on_device)) in hooks.scalars.iter().enumerate() {
        declared = declared.scalar_with(move |message| bits(&message.context, scalar));
        declared = if may_be_on_device { null(declared) } else { declared };
    }
    (declared, parameters)
}

/// Declares the operands, in the order of `operands.rs`.
fn declare(declared: Declaration, hooks: &Hooks, role: Role) -> Declaration {
    let (mut declared, parameters) = declare_inputs(declared, hooks, Context::bits);
    for &(store, stored) in &hooks.outputs {
        let each = move |message: &Dynamic<Context>| {
            message.context.extent.len.saturating_mul(stored.bytes)
        };
        declared = match store {
            Store::Kept if !role.writes(store) => null(null(declared)),
            _ if !role.writes(store) => null(declared),
            Store::Each { over: Some(array) } => {
                declared.output_over::<Bytes>(parameters[array], each)
            }
            Store::Each { over: None } => declared.whole_output::<Bytes>(each),
            Store::Kept => declared.whole_output::<Bytes>(each).counted(stored.bytes),
            Store::Single => declared.whole_output::<Bytes>(move |_| stored.bytes),
            Store::Marked { len } => declared.output::<Bytes>(move |message| {
                (message.context.bits(len) as usize).saturating_mul(4)
            }),
        };
        if let (Store::Each { .. }, Some(lead), true) = (store, hooks.lead, role.writes(store)) {
            declared = declared.as_long_as(parameters[lead]);
        }
    }
    declared
}

/// See `faults.cl`.
pub(super) fn fault_of(status: Status) -> Fault {
    const PLACE_BITS: u32 = 52;
    const SHORT_PLACES: u32 = (1 << 20) - 1;
    let (short, long) = (!status[0], u64::from(status[3]) << 32 | u64::from(status[2]));
    let (term, place) = match long {
        0 if short & SHORT_PLACES == SHORT_PLACES => (u64::from(short >> 20), 0),
        0 => (u64::from(short >> 20), u64::from(short & SHORT_PLACES)),
        _ => (!long >> PLACE_BITS, !long & ((1 << PLACE_BITS) - 1)),
    };
    Fault { term: term as usize, place: place.checked_sub(1) }
}
