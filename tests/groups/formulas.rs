//! The grouped jobs as functions of formulas, and as operations.

use cl_actors::ErrorKind;
use cl_actors_arrays::formula::{self, Array, Formula};
use cl_actors_arrays::{ActorCache, CallContext, Operation, Parameters, Tensor, TextFormula};
use cl_actors_kernels::{Axis, BySegment, Layout, Matrix};
use cl_actors_tests::{assert_same, device, fails, seeded, wait};
use rand::RngExt;

use crate::in_turn;
use crate::reference::cuts;

#[test]
fn a_sparse_product_is_one_launch_with_the_bits_of_its_steps() {
    let (device, random) = (device(), &mut seeded(11));
    let product = Formula::new(
        |values: Array<f32>, columns: Array<i32>, offsets: Array<u64>, x: Array<f32>| {
            (values * x.gather(columns)).segment_sum(offsets)
        },
    );
    assert_eq!(product.explain().unwrap().len(), 1);
    for tuning in in_turn(&device, 0, 2) {
        let product = wait(product.clone().tuning(tuning).spawn(&device));
        let sum = wait(BySegment::<f32>::new().tuning(tuning).sum(&device));
        let [values, x] =
            [30_001, 500].map(|len| Vec::from_iter((0..len).map(|_| random.random::<f32>())));
        let mut columns = Vec::from_iter(values.iter().map(|_| random.random_range(0..500)));
        let terms =
            Vec::from_iter(values.iter().zip(&columns).map(|(value, &at)| value * x[at as usize]));
        for offsets in cuts(values.len()) {
            let fused =
                wait(product.send((values.clone(), columns.clone(), offsets.clone(), x.clone())));
            assert_same(&fused, &wait(sum.send((terms.clone(), offsets))), tuning);
        }
        columns[20_000] = 500;
        fails(
            product.send((values, columns, vec![0, 30_001], x)),
            ErrorKind::Invalid,
            &["out of range at index 20000"],
        );
    }
}

#[test]
fn keys_and_values_are_worked_out_as_they_are_loaded() {
    let totals = Formula::new(|id: Array<i32>, price: Array<f32>| (price * 2.0).sum_by(id & 3));
    let totals = wait(totals.spawn(&device()));
    assert_eq!(totals.explain().len(), 1);
    for len in [8, 400_000] {
        let (keys, sums) = wait(totals.send((Vec::from_iter(0..len), vec![0.5; len as usize])));
        assert_eq!((keys, sums), (vec![0, 1, 2, 3], vec![len as f32 / 4.0; 4]));
    }
    fails(
        totals.send((vec![1; 3], vec![1.0; 2])),
        ErrorKind::Invalid,
        &["different lengths, 3 and 2"],
    );
}

#[test]
fn a_job_takes_filters_scans_and_numbers_that_are_on_the_device() {
    let summary = Formula::new(|x: Array<f32>, k: formula::Scalar<i64>| {
        let kept = x.filter(x.gt(0.0));
        (
            kept.median(),
            x.cumsum().argtop(k),
            x.histogram(2, x.min(), x.max()),
            x.quantile(0.25) + 1.0,
        )
    });
    let got = wait(wait(summary.spawn(&device())).send((vec![4.0, -2.0, 1.0, 8.0, -4.0], 2)));
    assert_eq!(got, (4.0, vec![3, 4], vec![3, 2], -1.0));
}

#[test]
fn a_matrix_has_statistics_of_its_rows_and_columns_in_both_layouts() {
    let lines =
        Formula::new(|a: formula::Matrix<f32>| (a.sum(Axis::Rows) * 2.0, a.max(Axis::Columns)));
    let lines = wait(lines.spawn(&device()));
    for (values, layout) in [
        (vec![1.0, 5.0, 3.0, 4.0, 2.0, 6.0], Layout::RowMajor),
        (vec![1.0, 4.0, 5.0, 2.0, 3.0, 6.0], Layout::ColumnMajor),
    ] {
        let matrix = Matrix::new(values, 2, 3, layout).unwrap();
        assert_eq!(wait(lines.send(matrix)), (vec![18.0, 24.0], vec![4.0, 5.0, 6.0]));
    }
}

#[tokio::test]
async fn the_text_of_a_formula_has_the_grouped_functions() {
    let actors = ActorCache::new(&device());
    let context = CallContext::unlimited(&actors);
    let (k, x) = (Tensor::from(vec![7, 2, 7, 2, 7]), Tensor::from(vec![3f32, 1.0, 4.0, 1.5, 5.0]));
    let a = Tensor::new([2, 2], vec![3f32, 1.0, 2.0, 4.0]).unwrap();
    let eval = async |text: &str| {
        let formula: TextFormula = text.parse()?;
        let given = [("k", &k), ("x", &x), ("A", &a)]
            .into_iter()
            .filter(|own| formula.names().any(|name| name == own.0));
        let (outlines, arrays): (Vec<_>, Vec<_>) = given
            .map(|(name, tensor)| (name, cl_actors_arrays::Array::from(tensor.clone())))
            .map(|(name, array)| ((name, array.outline()), array))
            .unzip();
        let checked = formula.check(&actors, &outlines, &Parameters::default())?;
        let mut results = Vec::new();
        for result in checked.call(context, arrays).await? {
            results.push(result.into_tensor().await?.into_values().into_vec::<f64>()?);
        }
        Ok::<_, cl_actors_arrays::Error>(results)
    };
    let cases: [(&str, &[&[f64]]); 5] = [
        ("row_sum(A) - 1, column_max(A)", &[&[3.0, 5.0], &[3.0, 4.0]]),
        ("sum_by(k, x)", &[&[2.0, 7.0], &[2.5, 12.0]]),
        ("max(count_by(k)), cumsum_by(k, x)", &[&[3.0], &[3.0, 1.0, 7.0, 2.5, 12.0]]),
        (
            "at = offsets([2, 3]); segment_sum(x, at), segment_sort(x, at)",
            &[&[4.0, 10.5], &[1.0, 3.0, 1.5, 4.0, 5.0]],
        ),
        ("top(x, 2), median(x), histogram(x, 2, 0, 8)", &[&[5.0, 4.0], &[3.0], &[3.0, 2.0]]),
    ];
    for (text, expected) in cases {
        assert_eq!(eval(text).await.unwrap(), expected, "{text}");
    }
    for (text, words) in [
        ("quantile(x, 1.5)", "from 0 to 1"),
        ("row_sum(x)", "need a matrix"),
        ("top(x, 0.5)", "single integer"),
        ("top(x, -1)", "parameter k"),
    ] {
        let error = eval(text).await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn operations_give_several_statistics_and_take_an_axis() {
    let actors = ActorCache::new(&device());
    let call = async |name, inputs: Vec<Tensor>, parameters: Parameters| {
        let inputs = inputs.into_iter().map(Into::into).collect();
        let mut results = Vec::new();
        for result in Operation::named(name)?
            .call(CallContext::unlimited(&actors), inputs, &parameters)
            .await?
        {
            results.push(result.into_tensor().await?);
        }
        Ok::<_, cl_actors_arrays::Error>(results)
    };
    let (none, rows) =
        (Parameters::default, vec![vec![7, 2, 7].into(), vec![3f32, 1.0, 4.0].into()]);
    let both = call("reduce_by_key", rows.clone(), none().with("op", "count, sum")).await.unwrap();
    assert_eq!(both, [vec![2, 7].into(), vec![1u64, 2].into(), vec![1f32, 7.0].into()]);
    let twice = call("reduce_by_key", rows, none().with("op", "sum,sum")).await.unwrap_err();
    assert!(twice.to_string().contains("each once"), "{twice}");

    let table = || vec![Tensor::new([2, 2], vec![3u8, 1, 2, 4]).unwrap()];
    let least = call("reduce", table(), none().with("axis", 0).with("op", "min")).await.unwrap();
    assert_eq!(least, [vec![2u8, 1].into()]);
    let sums = call("scan", table(), none().with("axis", 0).with("init", 10)).await.unwrap();
    assert_eq!(sums, [Tensor::new([2, 2], vec![10u64, 10, 13, 11]).unwrap()]);
}
