//! What scans and reductions share: the operator, the result type, and the scans' actors.

use std::sync::Arc;

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Holds, Op, Scan, Scanner, SegmentedScanner};

use crate::actor_cache::{ActorCache, Variant};
use crate::element::{DataType, Scalar};
use crate::error::Result;
use crate::parameter::Parameters;
use crate::with_type;

/// The parameter `op`, which is a sum unless it is given.
pub(super) fn operator(parameters: &Parameters) -> Result<Op> {
    let op = parameters.text("op", "sum, min or max", |text| match text {
        "sum" => Some(Op::Sum),
        "min" => Some(Op::Min),
        "max" => Some(Op::Max),
        _ => None,
    });
    Ok(op?.unwrap_or(Op::Sum))
}

/// The type of what the parameter `op` makes of such values.
pub(super) fn accumulated(values: DataType, parameters: &Parameters) -> Result<DataType> {
    Ok(if operator(parameters)? == Op::Sum { values.of_sums() } else { values.as_number() })
}

/// Checks the parameters `op`, `init` and `inclusive`, and gives the type of the scan's results.
pub(super) fn scanned(values: DataType, parameters: &Parameters) -> Result<DataType> {
    let results = accumulated(values, parameters)?;
    with_type!(results, S => parameters.number::<S>("init").map(drop))?;
    parameters.flag("inclusive").map(|_| results)
}

/// The scan that those parameters describe, and what tells its actors from other scans'.
fn chosen_scan<T: Scalar, S: Scalar + Holds<T>>(
    parameters: &Parameters,
) -> Result<(Scan<T, S>, Variant)> {
    let (inclusive, op, init) =
        (parameters.flag("inclusive")?, operator(parameters)?, parameters.number::<S>("init")?);
    let scan = if inclusive { Scan::inclusive() } else { Scan::exclusive() }.op(op);
    let start = init.map(|init| {
        bytemuck::bytes_of(&init).iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    });
    let variant = Variant { start, ..Variant::new("scan", 2 * op as u8 + u8::from(inclusive)) };
    Ok((init.map_or(scan, |init| scan.start(init)), variant))
}

pub(super) async fn scanner<T: Scalar, S: Scalar + Holds<T>>(
    actors: &ActorCache,
    parameters: &Parameters,
) -> Result<Arc<Scanner<T, S>>> {
    let (scan, variant) = chosen_scan(parameters)?;
    actors.get(variant, |device| Box::pin(scan.spawn(device))).await
}

/// A segmented scanner, and its stage from values and offsets on the device.
pub(super) type Segmented<T, S> =
    (SegmentedScanner<T, S>, Pipeline<(SharedMemRef<T>, SharedMemRef<u64>), MemRef<S>>);

pub(super) async fn segmented_scanner<T: Scalar, S: Scalar + Holds<T>>(
    actors: &ActorCache,
    parameters: &Parameters,
) -> Result<Arc<Segmented<T, S>>> {
    let (scan, variant) = chosen_scan::<T, S>(parameters)?;
    let spawn = async move |device| {
        scan.segmented(device).await.map(|scanner| (scanner.clone(), scanner.pipeline()))
    };
    actors.get(variant, |device| Box::pin(spawn(device))).await
}

/// Evaluates `$body` with `$T` for the type of the values, and `$S` for what the parameter `op` makes of them.
macro_rules! with_accumulator {
    ($values:expr, $parameters:expr, $T:ident, $S:ident => $body:expr) => {
        match ($values.as_number(), $crate::operations::accumulate::accumulated($values, $parameters)) {
            ($crate::DataType::U32, Ok($crate::DataType::U64)) => {
                type $T = u32;
                type $S = u64;
                $body
            }
            ($crate::DataType::I32, Ok($crate::DataType::I64)) => {
                type $T = i32;
                type $S = i64;
                $body
            }
            (same, _) => $crate::with_type!(same, $T => {
                type $S = $T;
                $body
            }),
        }
    };
}
pub(super) use with_accumulator;
