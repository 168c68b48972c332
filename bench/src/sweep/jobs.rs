//! Each case's job, called as its users call it.

use cl_actors::{AnyArray, ArrayKind, Device, Memory, Reply, Result, SharedMemRef};
use cl_actors_kernels::{
    Bool, Bounds, DataType, Eigen, Expression, Float, Holds, Layout, MatVec, Matrix, Op, Operator,
    Reduce, Scan, Search, Select, Sort, Tridiagonal, Value, f16,
};

use super::case::{Case, Mode};

/// Sends a case's arrays. A sorted array or a matrix is on the device already, and is not among them.
pub type Sender = Box<dyn Fn(Vec<AnyArray>) -> Reply<Vec<AnyArray>> + Send + Sync>;

pub struct Ready {
    pub send: Sender,
    /// The form in which it takes its arrays.
    pub kind: ArrayKind,
}

/// Whether a case's first array stays on the device between its calls.
pub fn has_resident(case: &Case) -> bool {
    matches!(case.job, "search" | "matvec")
}

/// `first` is the case's first array, on the device.
pub async fn spawn(case: &Case, device: &Device, first: AnyArray) -> Result<Ready> {
    macro_rules! each {
        ($function:ident: $($variant:ident $($type:ty),*;)*) => {
            match case.data_type {
                $(DataType::$variant => Box::pin($function::<$($type),*>(case, device, first)).await,)*
                #[allow(unreachable_patterns)]
                other => unreachable!("no such case is drawn for {other}"),
            }
        };
    }
    match (case.job, case.mode) {
        ("matvec" | "eigen", Mode::Device) => {
            each!(algebra: F32 f32, SharedMemRef<f32>; F64 f64, SharedMemRef<f64>;)
        }
        ("matvec" | "eigen", _) => each!(algebra: F32 f32, Vec<f32>; F64 f64, Vec<f64>;),
        (_, Mode::Device) => each!(on_device:
            Bool Bool, u64; U8 u8, u64; I8 i8, i64; U16 u16, u64; I16 i16, i64; F16 f16, f64;
            U32 u32, u64; I32 i32, i64; F32 f32, f64; U64 u64, u64; I64 i64, i64; F64 f64, f64;),
        _ => each!(on_host: I32 i32; I64 i64; F32 f32; F64 f64;),
    }
}

pub fn next<M: Memory>(arrays: &mut Vec<AnyArray>) -> M {
    arrays.remove(0).into_typed().expect("each array is sent in the form that its job takes")
}

pub fn one(result: impl Memory) -> Vec<AnyArray> {
    vec![AnyArray::new(result)]
}

pub fn two((first, second): (impl Memory, impl Memory)) -> Vec<AnyArray> {
    vec![AnyArray::new(first), AnyArray::new(second)]
}

/// A [`Ready`] job whose first array is a `$form`. `$send` sends `$job` that array and the `$rest`.
macro_rules! ready {
    ($form:ty, $job:expr, $results:expr) => {
        ready!($form, $job, $results, |job, values, _rest| job.send(values))
    };
    ($form:ty, $spawned:expr, $results:expr, |$job:ident, $first:ident, $rest:ident| $send:expr) => {{
        let $job = $spawned;
        let send = move |mut arrays: Vec<AnyArray>| {
            let ($first, $rest) = (next::<$form>(&mut arrays), &mut arrays);
            $send.map_answer($results)
        };
        Ready { send: Box::new(send), kind: ArrayKind::of::<$form>() }
    }};
}

pub(super) use ready;

fn predicate(data_type: DataType) -> Expression {
    // SAFETY: the expressions only read their variable.
    unsafe { Expression::new(if data_type.is_float() { "x > 0" } else { "(x & 1) == 0" }) }
}

async fn on_device<T: Value, S: Holds<T>>(
    case: &Case,
    device: &Device,
    first: AnyArray,
) -> Result<Ready> {
    type In<T> = SharedMemRef<T>;
    let op = match case.option {
        "min" | "argmin" => Op::Min,
        "max" | "argmax" => Op::Max,
        _ => Op::Sum,
    };
    let scan = if case.option == "exclusive" { Scan::<T>::exclusive() } else { Scan::inclusive() };
    let sort =
        if case.option == "descending" { Sort::<T>::descending() } else { Sort::ascending() };
    let (reduce, select) = (Reduce::<T>::new(op), Select::<T>::new());
    Ok(match (case.job, case.option) {
        ("scan", "wide") => ready!(In<T>, Scan::<T, S>::inclusive().spawn(device).await?, one),
        ("scan", "segments") => {
            ready!(In<T>, scan.segmented(device).await?, one, |job, values, rest| {
                job.send(values, next::<In<u64>>(rest))
            })
        }
        ("scan", "operator") => {
            // SAFETY: the expression only reads its variables.
            let latest = Operator::<T>::new(unsafe { Expression::new("b > 0 ? b : a") });
            ready!(In<T>, latest.inclusive_scan(device).await?, one)
        }
        ("scan", _) => ready!(In<T>, scan.op(op).spawn(device).await?, one),
        ("reduce", "wide") => ready!(In<T>, Reduce::<T, S>::new(op).spawn(device).await?, one),
        ("reduce", "argmin" | "argmax") => ready!(In<T>, reduce.index(device).await?, one),
        ("reduce", _) => ready!(In<T>, reduce.spawn(device).await?, one),
        (_, "flagged") => ready!(In<T>, select.flagged(device).await?, one, |job, values, rest| {
            job.send((values, next::<In<u8>>(rest)))
        }),
        (_, "keep_if") => ready!(In<T>, select.keep_if(&predicate(T::TYPE), device).await?, one),
        (_, "unique") => ready!(In<T>, select.unique(device).await?, one),
        (_, "run_lengths") => ready!(In<T>, select.run_lengths(device).await?, two),
        (_, "values") => {
            ready!(In<T>, sort.with_values::<u32>(device).await?, two, |job, keys, rest| {
                job.send((keys, next::<In<u32>>(rest)))
            })
        }
        (_, "argsort") => ready!(In<T>, sort.argsort::<u32>(device).await?, one),
        ("sort", _) => ready!(In<T>, sort.spawn(device).await?, one),
        (_, option) => {
            let sorted =
                Search::<T>::new(device).await?.load(next::<In<T>>(&mut vec![first])).await?;
            match option {
                "lower" => ready!(In<T>, sorted.lower_bound::<_, In<u64>>(), one),
                _ => ready!(In<T>, sorted, |Bounds { lower, upper }| two((lower, upper))),
            }
        }
    })
}

async fn on_host<T: Value>(case: &Case, device: &Device, first: AnyArray) -> Result<Ready> {
    Ok(match case.job {
        "scan" => ready!(Vec<T>, Scan::<T>::inclusive().spawn(device).await?, one),
        "reduce" => {
            ready!(Vec<T>, Reduce::<T>::new(Op::Sum).spawn(device).await?, |sum| one(vec![sum]))
        }
        "select" => {
            ready!(Vec<T>, Select::<T>::new().keep_if(&predicate(T::TYPE), device).await?, one)
        }
        "sort" => ready!(Vec<T>, Sort::<T>::ascending().spawn(device).await?, one),
        _ => {
            let sorted: SharedMemRef<T> = next(&mut vec![first]);
            let sorted = Search::<T>::new(device).await?.load(sorted).await?;
            ready!(Vec<T>, sorted.lower_bound::<_, Vec<u64>>(), one)
        }
    })
}

async fn algebra<T: Float, In: Memory<Element = T>>(
    case: &Case,
    device: &Device,
    first: AnyArray,
) -> Result<Ready> {
    if case.job == "eigen" {
        return Ok(ready!(In, Eigen::<T>::new(device).await?, one, |job, diagonal, rest| {
            job.send(Tridiagonal::new(diagonal, next(rest)))
        }));
    }
    let layout = if case.option == "row-major" { Layout::RowMajor } else { Layout::ColumnMajor };
    let matrix = Matrix::new(next(&mut vec![first]), case.len, case.other, layout)?;
    Ok(ready!(In, MatVec::<T>::new(device).await?.resident::<In, In::Like<T>>(matrix), one))
}
