//! `eigen`: the eigenvalues of a symmetric tridiagonal matrix, in ascending order.

use std::ops::Range;

use cl_actors::Memory;
use cl_actors_kernels::{Eigen, Float, Tridiagonal};

use crate::actor_cache::Variant;
use crate::array::{Array, Operand, Outline, Storage};
use crate::context::CallContext;
use crate::element::{DataType, Scalar};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::ensure;
use crate::operation::{Estimate, Input, Operation, ResultShape, Sample, take};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "eigen",
    inputs: &[Input::vector("diagonal"), Input::vector("off_diagonal")],
    parameters: &["tolerance", "range", "above", "up_to"],
    is_shaped_by_values: false,
    outputs: |types, parameters| {
        let is_by_value = Wanted::<f64>::new(parameters)?.between.is_some();
        let shape = if is_by_value { ResultShape::Found } else { ResultShape::Vector };
        Ok(vec![shape.of("eigenvalues", DataType::float_for(types))])
    },
    estimate,
    run: |context, inputs, parameters| match float_of(&inputs) {
        DataType::F32 => Box::pin(run::<f32>(context, take(inputs), parameters)),
        _ => Box::pin(run::<f64>(context, take(inputs), parameters)),
    },
    samples,
};

/// The values that the kernels hold for each row beside the matrix: its scaled copy, a result, and
/// for a part of the rows the states of searches that take several launches.
const WORKING_VALUES: usize = 6;

fn float_of(inputs: &[Array]) -> DataType {
    DataType::float_for(&[inputs[0].data_type, inputs[1].data_type])
}

/// Which eigenvalues the parameters ask for, and how precisely.
struct Wanted<T> {
    tolerance: T,
    range: Option<(usize, Option<usize>)>,
    between: Option<(T, T)>,
}

impl<T: Scalar> Wanted<T> {
    fn new(parameters: &Parameters) -> Result<Self> {
        let range = parameters.text("range", "I..J, such as 0..10", |text| {
            let bound = |text: &str| (!text.is_empty()).then(|| text.parse()).transpose().ok();
            let (start, end) = text.split_once("..")?;
            Some((bound(start)?.unwrap_or(0), bound(end)?))
        })?;
        let (above, up_to) = (parameters.number("above")?, parameters.number("up_to")?);
        let between =
            above.or(up_to).map(|_| (above.unwrap_or(T::LEAST), up_to.unwrap_or(T::GREATEST)));
        ensure!(range.is_none() || between.is_none(), "give either range, or above and up_to");
        Ok(Self { tolerance: parameters.number("tolerance")?.unwrap_or_default(), range, between })
    }

    /// The places of the wanted eigenvalues among so many.
    fn places(&self, order: usize) -> Range<usize> {
        self.range.map_or(0..order, |(start, end)| start..end.unwrap_or(order.max(start)))
    }

    fn of<M: Memory<Element = T>>(&self, diagonal: M, off_diagonal: M) -> Tridiagonal<M>
    where
        T: Float,
    {
        let places = self.places(diagonal.len());
        let matrix = Tridiagonal::new(diagonal, off_diagonal).tolerance(self.tolerance);
        match self.between {
            Some((above, up_to)) => matrix.between(above, up_to),
            None => matrix.indices(places),
        }
    }
}

fn estimate(
    context: CallContext<'_>,
    inputs: &[Outline],
    parameters: &Parameters,
) -> Result<Estimate> {
    let (diagonal, off_diagonal) = (&inputs[0], &inputs[1]);
    diagonal.must_be_vector("diagonal")?;
    off_diagonal.must_be_vector("off_diagonal")?;
    let order = diagonal.count();
    let count = Wanted::<f64>::new(parameters)?.places(order).len().min(order);
    context.budget.check_work(
        "the order times the number of eigenvalues, which a range can lower,",
        order as u128 * count as u128,
    )?;
    let float = DataType::float_for(&[diagonal.data_type, off_diagonal.data_type]);
    let memory = diagonal.device_copy(float)
        + off_diagonal.device_copy(float)
        + Footprint::on_device(order, WORKING_VALUES * float.bytes());
    Ok(Estimate { memory, vector_len: count })
}

async fn run<T: Scalar + Float>(
    context: CallContext<'_>,
    [diagonal, off_diagonal]: [Array; 2],
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let wanted = Wanted::<T>::new(parameters)?;
    let count = wanted.places(diagonal.outline().count()).len();
    let variant = Variant::new("eigen", T::TYPE);
    let eigen = context.actors.get(variant, |device| Box::pin(Eigen::<T>::new(device))).await?;
    let eigenvalues: Storage =
        match diagonal.into_operand(context, "diagonal", T::TYPE).await?.typed() {
            Operand::Device(diagonal) => {
                let off_diagonal = off_diagonal.into_memory(context, "off_diagonal").await?;
                eigen.send(wanted.of(diagonal, off_diagonal)).await?.into()
            }
            Operand::Host(diagonal) => {
                let off_diagonal = off_diagonal.into_vec("off_diagonal").await?;
                eigen.send(wanted.of(diagonal, off_diagonal)).await?.into()
            }
        };
    Ok(vec![match wanted.between {
        Some(_) => Array::measured(T::TYPE, eigenvalues).await?,
        None => Array::new(T::TYPE, vec![count], eigenvalues),
    }])
}

/// With 2 on the diagonal and 1 beside it, the eigenvalues have a closed form.
fn samples(len: usize) -> Vec<Sample> {
    let order = len.min(100);
    let sample = Sample::new([vec![2; order], vec![1; order - 1]]).floats_only().within(20.0);
    vec![sample.expecting("eigenvalues", |inputs| {
        let (order, half_turn) = (inputs[0].len(), std::f64::consts::PI);
        (1..=order).map(|k| 2.0 - 2.0 * (k as f64 * half_turn / (order + 1) as f64).cos()).collect()
    })]
}
