//! Each grouped case's job, called as its users call it.

use cl_actors::{AnyArray, ArrayKind, Device, Result, SharedMemRef};
use cl_actors_arrays::formula::{Array, Formula};
use cl_actors_kernels::{
    Axis, Bins, ByKey, ByLine, BySegment, DataType, Float, Histogram, Quantiles, Scan, Sort, Top,
    Totalled, Value,
};

use crate::sweep::case::Case;
use crate::sweep::jobs::{Ready, next, one, ready, two};

type In<T> = SharedMemRef<T>;

pub async fn spawn(case: &Case, device: &Device) -> Result<Ready> {
    match case.data_type {
        DataType::I32 => by_key::<i32>(device).await,
        DataType::I64 => by_key::<i64>(device).await,
        _ if case.option == "matvec" => sparse_product(device).await,
        DataType::F32 => Box::pin(of_values::<f32>(case, device)).await,
        _ => Box::pin(of_values::<f64>(case, device)).await,
    }
}

async fn sparse_product(device: &Device) -> Result<Ready> {
    let product = Formula::new(
        |values: Array<f32>, offsets: Array<u64>, columns: Array<i32>, x: Array<f32>| {
            (values * x.gather(columns)).segment_sum(offsets)
        },
    );
    Ok(ready!(In<f32>, product.spawn(device).await?, one, |job, values, rest| {
        job.send((values, next::<In<u64>>(rest), next::<In<i32>>(rest), next::<In<f32>>(rest)))
    }))
}

async fn by_key<K: Value>(device: &Device) -> Result<Ready> {
    Ok(ready!(In<K>, ByKey::<K, f32>::new().sum(device).await?, two, |job, keys, rest| {
        job.send((keys, next::<In<f32>>(rest)))
    }))
}

async fn of_values<T: Float + Totalled>(case: &Case, device: &Device) -> Result<Ready> {
    let (Case { len, other, .. }, segments) = (*case, BySegment::<T>::new());
    Ok(match case.option {
        "segment_sum" | "segment_sum_lonely" => {
            ready!(In<T>, segments.sum(device).await?, one, |job, values, rest| {
                job.send((values, next::<In<u64>>(rest)))
            })
        }
        "segment_sort" => ready!(
            In<T>,
            segments.sort(Sort::ascending(), device).await?,
            one,
            |job, values, rest| { job.send((values, next::<In<u64>>(rest))) }
        ),
        "top" => {
            ready!(In<T>, Top::<T>::largest().spawn(device).await?, two, |job, values, _rest| job
                .send(values, other))
        }
        "median" => ready!(In<T>, Quantiles::<T>::new().median(device).await?, one),
        "histogram" => {
            ready!(In<T>, Histogram::<T>::new().spawn(device).await?, one, |job, values, _rest| {
                job.send(values, Bins { count: other, low: -1.0, high: 1.0 })
            })
        }
        option => {
            let lines =
                ByLine::<T>::new(if option == "scan_rows" { Axis::Rows } else { Axis::Columns });
            // A shrunk case need not fill its rows.
            let shape = if len.is_multiple_of(other) { [len / other, other] } else { [len, 1] };
            ready!(
                In<T>,
                lines.scan(Scan::<T>::inclusive(), device).await?,
                one,
                |job, values, _rest| { job.send(values, shape) }
            )
        }
    })
}
