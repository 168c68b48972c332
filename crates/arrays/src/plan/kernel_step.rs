//! A step that runs a user's kernel as an actor.

use std::any::Any;
use std::path::Path;

use cl_actors::{
    Device, Dynamic, DynamicDeclaration, Element, MemRef, NdRange, Pipeline, SharedMemRef,
};

use super::definition::{Argument, KernelStep};
use super::scope::Scope;
use crate::array::{Array, Outline, cast};
use crate::context::CallContext;
use crate::element::{DataType, count_of, with_element, with_type};
use crate::error::Result;
use crate::footprint::Footprint;

type Part = Box<dyn Any + Send>;

/// A launch's range, and a length for each argument that needs one.
struct Sizes {
    range: NdRange,
    lens: Vec<usize>,
}

pub(super) struct StepKernel {
    actor: Pipeline<Dynamic<Sizes>, Vec<Part>>,
    types: Vec<DataType>,
}

/// Outputs and scratch are always zeroed, so a kernel that leaves gaps shows no earlier request's data.
fn declare<T: Element>(
    declared: DynamicDeclaration<Sizes>,
    place: usize,
    argument: &Argument,
) -> DynamicDeclaration<Sizes> {
    let len = move |message: &Dynamic<Sizes>| message.context.lens[place];
    match argument {
        Argument::Input { .. } => declared.next_part::<SharedMemRef<T>>().input(),
        Argument::InOut { .. } => declared.next_part::<MemRef<T>>().in_out::<MemRef<T>>(),
        Argument::Output { .. } => declared.output::<MemRef<T>>(len),
        Argument::Scratch { .. } => declared.scratch::<T>(len),
        Argument::Local { .. } => declared.local::<T>(len),
        Argument::Scalar { .. } => declared.next_part::<T>().scalar_sent(),
        Argument::Status { message } => {
            let message = message.clone();
            declared.status(move |[first, ..]| {
                cl_actors::Error::invalid(message.replace("{}", &first.to_string()))
            })
        }
    }
}

impl StepKernel {
    pub(super) async fn spawn(
        device: &Device,
        step: &KernelStep,
        file: &Path,
        types: &[DataType],
    ) -> cl_actors::Result<Self> {
        let mut declared =
            device.build_file(file, &step.options).await?.dynamic_kernel(&step.kernel);
        for (place, (argument, data_type)) in step.arguments.iter().zip(types).enumerate() {
            declared = with_element!(data_type, T => declare::<T>(declared, place, argument));
        }
        // SAFETY: a plan has kernel steps only if `Definition::trust_kernels` has vouched for them.
        let actor = unsafe { declared.range(|message| message.context.range).spawn() }.await?;
        Ok(Self { actor, types: types.to_vec() })
    }

    pub(super) async fn run<'a>(
        &self,
        context: CallContext<'_>,
        step: &'a KernelStep,
        scope: &mut Scope<'a>,
    ) -> Result<()> {
        let mut sizes =
            Sizes { range: range(context, step, scope)?, lens: vec![0; step.arguments.len()] };
        let (mut parts, mut results, mut changed) = (Vec::<Part>::new(), Vec::new(), Vec::new());
        for ((argument, &data_type), len) in
            step.arguments.iter().zip(&self.types).zip(&mut sizes.lens)
        {
            match argument {
                Argument::Input { name } | Argument::InOut { name } => {
                    let array = &scope.arrays[name.as_str()];
                    if let Argument::InOut { .. } = argument {
                        changed.push((parts.len(), name, data_type));
                        results.push((name, array.shape.clone(), data_type));
                    }
                    let bytes = array.bytes().expect("a plan's arrays are on the device").clone();
                    parts.push(with_element!(data_type, T => Box::new(cast::<u8, T>(bytes))));
                }
                Argument::Output { name, shape, .. } => {
                    let shape = scope.sizes(shape)?;
                    *len = count_of(&shape)?;
                    results.push((name, shape, data_type));
                }
                Argument::Scratch { len: own, .. } | Argument::Local { len: own, .. } => {
                    *len = scope.size(own)?
                }
                Argument::Scalar { value, .. } => {
                    let number = scope.argument(value)?;
                    parts.push(with_type!(data_type, T => Box::new(number.to::<T>().map_err(|error| error.within(value))?)));
                }
                Argument::Status { .. } => {}
            }
        }
        for (place, name, data_type) in changed {
            scope.arrays.remove(name.as_str());
            let shared = std::mem::replace(&mut parts[place], Box::new(()));
            let owned =
                owned(with_element!(data_type, T => cast(typed::<SharedMemRef<T>>(shared))))
                    .await?;
            parts[place] = with_element!(data_type, T => Box::new(owned.cast::<T>().expect("it was that type")));
        }
        let reply = self.actor.send(Dynamic { context: sizes, parts }).await?;
        for ((name, shape, data_type), part) in results.into_iter().zip(reply) {
            let array = with_element!(data_type, T => Array::new(data_type, shape, typed::<MemRef<T>>(part)));
            scope.insert(name, array);
        }
        Ok(())
    }
}

/// The memory that a kernel step takes. Its outputs' outlines join the scope.
pub(super) fn forecast<'a>(
    context: CallContext<'_>,
    step: &'a KernelStep,
    scope: &mut Scope<'a>,
) -> Result<Footprint> {
    range(context, step, scope)?;
    let mut memory = Footprint::default();
    for argument in &step.arguments {
        memory += match argument {
            Argument::Output { name, data_type, shape } => {
                let is_upper_bound = shape.iter().any(|size| scope.is_uncertain(size));
                let shape = scope.sizes(shape)?;
                let len = count_of(&shape)?;
                let outline = Outline { is_upper_bound, ..Outline::on_device(*data_type, shape) };
                scope.outlines.insert(name, outline);
                Footprint::on_device(len, data_type.bytes())
            }
            Argument::Scratch { data_type, len } => {
                Footprint::on_device(scope.size(len)?, data_type.bytes())
            }
            // It is copied first if anything else can see it.
            Argument::InOut { name } => {
                let array = &scope.outlines[name.as_str()];
                Footprint::on_device(array.count(), array.data_type.bytes())
            }
            _ => continue,
        };
    }
    Ok(memory)
}

fn typed<P: 'static>(part: Part) -> P {
    *part.downcast().unwrap_or_else(|_| unreachable!("the declaration names each part's type"))
}

/// The memory, to be written. If anyone else can see it, as with resident data, it is copied first.
async fn owned(memory: SharedMemRef<u8>) -> Result<MemRef<u8>> {
    match memory.try_unshare() {
        Ok(own) => Ok(own),
        Err(shared) => Ok(shared.copy().await?),
    }
}

fn range(context: CallContext<'_>, step: &KernelStep, scope: &Scope) -> Result<NdRange> {
    let (global, local) = (scope.sizes(&step.range)?, scope.sizes(&step.local)?);
    let items = global.iter().fold(1u128, |items, &size| items.saturating_mul(size as u128));
    context.budget.check_work("the number of work-items", items)?;
    let range = match global[..] {
        [x] => NdRange::new(x),
        [x, y] => NdRange::new([x, y]),
        _ => NdRange::new([global[0], global[1], global[2]]),
    };
    let range = match local[..] {
        [x] => range.local(x),
        [x, y] => range.local([x, y]),
        [x, y, z] => range.local([x, y, z]),
        _ => range,
    };
    step.slice.as_ref().map_or(Ok(range), |slice| Ok(range.sliced(scope.size(slice)?)))
}
