//! A step that is an operation, such as a sort.

use super::call::{Call, Detail};
use crate::actor_cache::ActorCache;
use crate::array::{Array, Storage};
use crate::context::CallContext;
use crate::element::{DataType, Exact};
use crate::error::Result;
use crate::formula::fuse::{Fused, SlotId, Step};
use crate::formula::graph::{Graph, Id, Kind, Origin};
use crate::operation::Operation;
use crate::parameter::{Parameter, Parameters};
use crate::small_kernels::Bytes;

/// A job's operation and parameters, and the positions of some of its results among the operation's.
pub(super) struct JobStep {
    pub operation: &'static Operation,
    pub parameters: Parameters,
    pub positions: Vec<usize>,
    job: Id,
    /// The operation's inputs, and their types.
    pub inputs: Vec<Id>,
    pub types: Vec<DataType>,
    /// The parameters that are scalars of the formula.
    numbers: Vec<(&'static str, Id)>,
}

impl JobStep {
    pub fn new(graph: &Graph, job: Id, results: &[Id]) -> Result<Self> {
        let Kind::Job { operation, flags, operands } = &graph[job].kind else {
            unreachable!("a job's step has a job")
        };
        let (operation, parameters) = (Operation::named(operation)?, Parameters::flags(flags));
        let (inputs, numbers) = operands.split_at(operation.inputs.len());
        let names = flags.iter().filter_map(|flag| flag.strip_suffix('='));
        let (inputs, numbers) = (inputs.to_vec(), names.zip(numbers.iter().copied()).collect());
        let types: Vec<DataType> = inputs.iter().map(|&id| graph[id].data_type).collect();
        let outputs = operation.outputs(&types, &parameters)?;
        let position = |&id: &Id| {
            let is_it = |name| graph[id].kind == Kind::Result { job, name };
            outputs.iter().position(|output| is_it(output.name))
        };
        let positions = results.iter().filter_map(position).collect();
        Ok(Self { operation, parameters, positions, job, inputs, types, numbers })
    }

    /// Its parameters, with those that are scalars of the formula if `number` knows them.
    pub fn with_numbers(
        &self,
        mut number: impl FnMut(Id) -> Result<Option<Exact>>,
    ) -> Result<Parameters> {
        let mut parameters = self.parameters.clone();
        for &(name, id) in &self.numbers {
            parameters.0.extend(number(id)?.map(|own| (name.to_owned(), Parameter::Number(own))));
        }
        Ok(parameters)
    }

    pub async fn run(
        &self,
        actors: &ActorCache,
        fused: &Fused,
        step: &Step,
        call: &mut Call,
    ) -> Result<()> {
        // The device reports a failure later. To point into a text, the job is kept apart from other steps.
        let is_text = matches!(fused.graph[self.job].origin, Origin::Text(_));
        let pointed = |error| fused.graph.point_at(self.job, &error);
        for &slot in step.arrays.iter().filter(|_| is_text) {
            call.array(slot).ready().await?;
        }
        let (mut inputs, mut parameters) = (Vec::new(), self.parameters.clone());
        for (&slot, bytes) in step.arrays.iter().zip(call.take_arrays(step)) {
            let data_type = fused.slots[slot].data_type;
            inputs.push(match detail_of(call, slot) {
                Some(Detail::Resident(array)) => array.clone(),
                Some(Detail::Matrix(shape, is_transposed)) => {
                    if *is_transposed {
                        parameters = for_transpose(parameters)?;
                    }
                    Array::on_device(data_type, shape.clone(), bytes)
                }
                None if super::call::is_measured(&bytes) => {
                    Array::on_device(data_type, vec![bytes.len() / data_type.bytes()], bytes)
                }
                None => Array::measured(data_type, Storage::Device(bytes)).await?,
            });
        }
        let results =
            self.operation.call(CallContext::unlimited(actors), inputs, &parameters).await;
        let results = results.map_err(pointed)?;
        let used = Vec::from_iter(self.positions.iter().map(|&at| results[at].storage.clone()));
        drop(results);
        let mut arrays = Vec::new();
        for storage in used {
            arrays.push(alone(storage.upload(actors.device()).await?).await?);
        }
        for array in arrays.iter().filter(|_| is_text) {
            array.ready().await.map_err(|error| pointed(error.into()))?;
        }
        call.put(&step.results, arrays);
        Ok(())
    }
}

/// The parameters that make an operation give the same for a matrix's transpose.
fn for_transpose(parameters: Parameters) -> Result<Parameters> {
    let transposes = parameters.flag("transpose")?;
    Ok(match parameters.number::<i32>("axis")? {
        Some(axis) => parameters.with("axis", 1 - axis),
        None => parameters.with("transpose", !transposes),
    })
}

fn detail_of(call: &Call, slot: SlotId) -> Option<&Detail> {
    call.details.iter().find(|(own, _)| *own == slot).map(|(_, detail)| detail)
}

/// The array in memory that nobody else holds, as a formula's result must be.
async fn alone(array: Bytes) -> Result<Bytes> {
    Ok(match array.try_unshare() {
        Ok(owned) => owned.share(),
        Err(shared) => shared.copy().await?.share(),
    })
}
