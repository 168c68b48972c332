//! Narrow types, and conversions on the device.

use cl_actors_arrays::{
    Array, DataType, Exact, Parameters, Scalar, Tensor, Values, f16, with_type,
};

use crate::{call, context, fails, on_device, read};

/// Each narrow type with every value that it has.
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
async fn the_device_widens_and_narrows_every_narrow_value_as_the_host_does() {
    for narrow in narrow_values() {
        let (own, wide) = (narrow.data_type(), narrow.data_type().wide());
        let widened = on_device(context(), narrow.clone())
            .await
            .uploaded(context(), "x", wide)
            .await
            .unwrap();
        let narrowed = widened.clone().uploaded(context(), "x", own).await.unwrap();
        for (found, data_type) in
            read(vec![widened, narrowed]).await.unwrap().into_iter().zip([wide, own])
        {
            assert_eq!(found.values().data_type(), data_type);
            assert!(exactly(found.into_values()) == exactly(narrow.clone()), "{own}");
        }
    }
}

#[tokio::test]
async fn extremes_and_moved_values_keep_their_narrow_type() {
    let with = |name, value: &str| Parameters::default().with(name, value);
    let (bytes, halves) = (
        |x: &[i8]| Tensor::from(x.to_vec()),
        |x: [f32; 3]| Tensor::from(x.map(f16::from_f32).to_vec()),
    );
    let flags = |x: &[u8]| Tensor::from(Values::Bool(x.to_vec()));
    let table = |x: [u16; 4]| Tensor::new([2, 2], x.to_vec()).unwrap();
    for (name, parameters, values, expected) in [
        ("sort", Parameters::default(), bytes(&[3, -128, 127]), bytes(&[-128, 3, 127])),
        ("sort", with("descending", "true"), halves([0.5, -2.0, 1.0]), halves([1.0, 0.5, -2.0])),
        ("unique", Parameters::default(), flags(&[1, 1, 0]), flags(&[1, 0])),
        ("reduce", with("op", "min"), bytes(&[3, -7]), bytes(&[-7])),
        ("reduce", with("op", "max"), flags(&[0, 1]), flags(&[1])),
        // An exclusive scan starts from the narrow type's own end.
        ("scan", with("op", "min"), bytes(&[3, -7, 5]), bytes(&[127, 3, -7])),
        ("scan", with("op", "max"), halves([0.5, 2.0, 1.0]), halves([f32::NEG_INFINITY, 0.5, 2.0])),
        (
            "scan",
            with("op", "min").with("axis", 0),
            table([5, 1, 2, 9]),
            table([65535, 65535, 5, 1]),
        ),
    ] {
        for array in [values.clone().into(), on_device(context(), values).await] {
            assert_eq!(
                call(name, [array], &parameters).await.unwrap()[0],
                expected,
                "{name} {parameters:?}"
            );
        }
    }
    let from_300 = with("op", "max").with("init", 300);
    fails(
        call("scan", [bytes(&[1])], &from_300).await,
        "invalid",
        "init must be a number that i8 can hold, not 300",
    );
    // A key beyond the narrow type's range has a place too.
    let bounds =
        call("search", [bytes(&[1, 5]), vec![-300, 300].into()], &Parameters::default()).await;
    assert_eq!(bounds.unwrap()[0], vec![0u64, 2].into());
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
    let integers = [0, 7, 11, 16, 24, 31, 32, 53, 63, 64].into_iter().flat_map(|bits| {
        [-1, 0, 1]
            .into_iter()
            .flat_map(move |step| [(1i128 << bits) + step, step - (1i128 << bits)])
    });
    let edges: Vec<Exact> = floats.map(Exact::Float).chain(integers.map(Exact::Integer)).collect();
    use DataType::{Bool, F16, F32, F64, I8, I32, I64, U16, U32, U64};
    let pairs = [
        (I64, F64),
        (U64, F32),
        (I32, F32),
        (F64, F32),
        (F64, I64),
        (F32, U32),
        (I64, U32),
        (U64, I64),
        (I64, I8),
        (F32, U16),
        (F64, Bool),
        (F32, F16),
    ];
    for (from, to) in pairs {
        for &edge in &edges {
            let values = with_type!(from, T => T::nearest(edge).map(|edge| Values::from(vec![T::default(), edge])));
            let Some(values) = values else { continue };
            let on_host = values.clone().into_type(to);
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
