//! Narrow types, and conversions on the device.

use cl_actors_arrays::{
    Array, DataType, Exact, Parameters, Scalar, Tensor, Values, f16, with_type,
};

use crate::{call, context, fails, on_device};

/// Each narrow type with every value that it has, often enough that the device widens them.
fn narrow_values() -> [Values; 6] {
    let (words, bytes) = (|| 0..=u16::MAX, || (0..=u16::MAX).map(|word| word as u8));
    [
        Values::Bool(bytes().collect()),
        Values::U8(bytes().collect()),
        Values::I8(bytes().map(u8::cast_signed).collect()),
        Values::U16(words().collect()),
        Values::I16(words().map(u16::cast_signed).collect()),
        Values::F16(words().map(f16::from_bits).collect()),
    ]
}

/// Values that compare equal even where they are NaN.
fn exactly(values: Values) -> Vec<Exact> {
    with_type!(values.data_type(), T => values.into_vec::<T>().unwrap().into_iter().map(T::exact).collect())
}

#[tokio::test]
async fn the_device_widens_every_narrow_value_as_the_host_does() {
    for narrow in narrow_values() {
        let widened =
            on_device(context(), narrow.clone()).await.into_tensor().await.unwrap().into_values();
        assert_eq!(widened.data_type(), narrow.data_type().wide());
        assert!(exactly(widened) == exactly(narrow.clone()), "{}", narrow.data_type());
    }
}

#[tokio::test]
async fn narrow_input_is_summed_without_wrapping() {
    for len in [300, 100_000] {
        for (values, total) in [
            (Values::U8(vec![255; len]), Tensor::from(vec![255 * len as u64])),
            (Values::I16(vec![i16::MIN; len]), vec![-32768 * len as i64].into()),
            (Values::Bool(vec![7; len]), vec![len as u64].into()),
            (Values::F16(vec![f16::from_f32(1024.0); len]), vec![1024.0 * len as f32].into()),
        ] {
            let values = Tensor::from(values);
            assert_eq!(call("reduce", [values], &Parameters::default()).await.unwrap(), [total]);
        }
    }
}

#[tokio::test]
async fn a_conversion_on_the_device_is_refused_exactly_where_the_host_refuses_it() {
    let floats = [0.0, -0.0, 0.5, -1.0, 2f64.powi(31), 2f64.powi(32), 2f64.powi(63), 2f64.powi(64)];
    let floats = floats.into_iter().chain([-2f64.powi(63), 0.1, 1e300, f64::INFINITY, f64::NAN]);
    let integers = [24, 31, 32, 53, 63, 64].into_iter().flat_map(|bits| {
        [-1, 0, 1]
            .into_iter()
            .flat_map(move |step| [(1i128 << bits) + step, step - (1i128 << bits)])
    });
    let edges: Vec<Exact> = floats.map(Exact::Float).chain(integers.map(Exact::Integer)).collect();
    use DataType::{F32, F64, I32, I64, U32, U64};
    let pairs = [
        (I64, F64),
        (U64, F32),
        (I32, F32),
        (F64, F32),
        (F64, I64),
        (F32, U32),
        (I64, U32),
        (U64, I64),
    ];
    for (from, to) in pairs {
        for &edge in &edges {
            let values = with_type!(from, T => T::nearest(edge).map(|edge| Values::from(vec![T::default(), edge])));
            let Some(values) = values else { continue };
            let on_host = with_type!(to, T => values.clone().into_vec::<T>().map(Values::from));
            let array: Array = on_device(context(), values).await;
            let converted = array.uploaded(context(), "x", to).await.unwrap().into_tensor().await;
            match on_host {
                Ok(expected) => {
                    assert_eq!(exactly(converted.unwrap().into_values()), exactly(expected))
                }
                Err(_) => {
                    fails(converted, "invalid", &format!("{to} cannot hold the value at index 1"))
                }
            }
        }
    }
}

#[test]
fn narrowing_refuses_what_the_type_cannot_hold() {
    fails(Values::from(vec![255u32, 256]).narrowed(DataType::U8), "invalid", "256 at index 1");
    fails(Values::from(vec![-129]).narrowed(DataType::I8), "invalid", "i8");
    for lost in [1e-9f32, 65536.0, 2049.0] {
        fails(Values::from(vec![lost]).narrowed(DataType::F16), "invalid", "f16");
    }
    let kept = Values::from(vec![0.1f32, f32::INFINITY]).narrowed(DataType::F16);
    assert_eq!(kept.unwrap(), Values::F16(vec![f16::from_f32(0.1), f16::INFINITY]));
}
