//! Formulas that only map, filter, scan and reduce take host arrays that are larger than the device.

use cl_actors_arrays::{ActorCache, Parameters, Tensor};
use cl_actors_tests::{device, device_with, seeded, small_tunings};
use rand::RngExt;

use crate::eval;

const LEN: usize = 1_200_003;

#[test]
fn arrays_larger_than_the_device_give_the_bits_of_a_run_at_once() {
    let (large, small) = (device(), device_with(|config| config.memory_limit_mib = 4));
    let (mut random, none) = (seeded(1), Parameters::default());
    let x = Vec::from_iter((0..LEN).map(|_| random.random_range(-1.0..1.1f32)));
    let mut k = Vec::from_iter((0..LEN).map(|_| random.random_range(1..100u8)));
    k[LEN - 5] = 0;
    let arrays: [(&str, Tensor); 2] = [("x", x.into()), ("k", k.into())];
    for tuning in small_tunings(&small) {
        let [at_once, in_chunks] =
            [&large, &small].map(|device| ActorCache::with_tuning(device, tuning));
        for text in [
            "s = cumsum(x); s, (s * k)[x > 0.5], max(cummax(s) - s), argmin(s), mean(x[k > 9])",
            "e = exp(x - max(x)); e / sum(e) + f32(arange(len(x)))",
        ] {
            let expected = eval(&at_once, text, &arrays, &none).unwrap();
            assert!(
                eval(&in_chunks, text, &arrays, &none).unwrap() == expected,
                "{text}, {tuning:?}"
            );
        }
        let error = eval(&in_chunks, "sum(x / (7 // k))", &arrays, &none).unwrap_err();
        assert!(error.to_string().contains(&format!("zero at index {}", LEN - 5)), "{error}");
    }
    let error = eval(&ActorCache::new(&small), "x[k]", &arrays, &none).unwrap_err();
    assert!(["too_large", "busy"].contains(&error.kind()), "{error:?}");
}
