//! Broken and huge texts are refused, with an error that points into them, before anything is built.

use cl_actors_arrays::{
    ActorCache, CallContext, DataType, Outline, Parameters, Result, TextFormula,
};
use cl_actors_tests::{device, seeded};
use rand::RngExt;
use rand::seq::IndexedRandom;

/// Checks, fuses and forecasts a text over floats `x`, integers `i` and a matrix `A`.
fn check(actors: &ActorCache, text: &str) -> Result<Vec<String>> {
    let formula: TextFormula = text.parse()?;
    let all = [
        ("x", DataType::F32, vec![9]),
        ("i", DataType::I32, vec![9]),
        ("A", DataType::F32, vec![9, 9]),
    ];
    let used = all.into_iter().filter(|(name, ..)| formula.names().any(|own| own == *name));
    let outlines = Vec::from_iter(
        used.map(|(name, data_type, shape)| (name, Outline::on_device(data_type, shape))),
    );
    let checked = formula.check(actors, &outlines, &Parameters::default())?;
    checked.forecast(CallContext::unlimited(actors)).map(|_| checked.explain())
}

#[test]
fn an_error_points_at_its_place_in_the_text() {
    let actors = ActorCache::new(&device());
    for (text, words, marked) in [
        ("x + summ(x)", "there is no function \"summ\"", "summ(x)"),
        ("x * (y + 1)", "no input or parameter \"y\"", "y"),
        ("x +* 2", "a number or a name is wanted", "*"),
        ("x[x > 0 & x < 1]", "in parentheses", "<"),
        ("x[(x > 0) and (x < 1)]", "(a) & (b)", "and"),
        ("1 + x[x]", "an index must be of an integer type, not f32", "x[x]"),
        ("max(x, 0)", "maximum takes two", "max(x, 0)"),
        ("x.sum()", "write sum(x)", "."),
        ("2 * sum(3)", "needs an array", "sum(3)"),
        ("x @ (A + 1)", "a matrix can only be multiplied", "A + 1"),
        ("1 + A @ x[1:]", "not of 8", "A @ x[1:]"),
        ("sqrt(x, x)", "takes 1 argument,", "sqrt(x, x)"),
        ("arange(0, 9, 0)", "cannot be 0", "arange(0, 9, 0)"),
        ("scatter(x, x > 0, 3)", "write where", "scatter(x, x > 0, 3)"),
        ("x * `pi`", "no input or parameter \"pi\"", "`pi`"),
        ("x * 1e999", "does not fit f64", "1e999"),
        ("é = 1;\n`é` + 1 // 0", "division by zero, at line 2, column 7", "1 // 0"),
    ] {
        let message = check(&actors, text).unwrap_err().to_string();
        let [first, line, marks] = Vec::from_iter(message.lines())[..] else { panic!("{message}") };
        let found = String::from_iter(
            line.chars().zip(marks.chars()).filter(|(_, mark)| *mark == '^').map(|(own, _)| own),
        );
        assert!(first.contains(words) && found == marked, "{message}");
    }
}

/// `first`, and then so many times `next`.
fn chain(first: &str, next: &str, count: usize) -> String {
    format!("a = {first}; {} a", format!("a = {next}; ").repeat(count))
}

#[test]
fn huge_texts_are_refused_and_long_ones_within_the_limits_are_taken() {
    let actors = ActorCache::new(&device());
    for (text, words) in [
        ("x + ".repeat(5_000_000), "8192 bytes"),
        ("(".repeat(8000), "nests"),
        ("x[".repeat(4000), "nests"),
        ("x**".repeat(2000) + "x", "nests"),
        ("-".repeat(8000) + "x", "chains of up to"),
        (Vec::from_iter((0..1000).map(|n| format!("x+{n}"))).join(","), "64 results"),
        (
            format!("[{}]", Vec::from_iter((0..1500).map(|n| n.to_string())).join(",")),
            "1024 values",
        ),
        (chain("2", "a ** a", 9), "too large"),
        (chain("x", "concatenate((a, a))", 100), "too long"),
        (chain("i", "a[1:] + a[:-1]", 60), "operations"),
        (chain("i", "a[1:] + a[:-1]", 30), "operations that can fail"),
        (chain("i", "a[a]", 100), "operations"),
        (chain("i", "a[a]", 7), "gathers more than 64"),
        (chain("x", "a - sum(a)", 100), "64 actors"),
    ] {
        let error = check(&actors, &text).unwrap_err().to_string();
        assert!(error.contains(words) && error.len() < 1000, "{text:.50}: {error}");
    }
    for text in [
        chain("x", "-a", 250),
        chain("i", "where(a > 0, a, a + i)", 80),
        chain("x", "a[1:] + a[:-1]", 60),
        chain("concatenate((i, i, i))", "a[1:] - a[:-1]", 12),
        chain("x", "a[a > 0]", 100),
        chain("len(x)", "a + a - a", 120) + " * x[a:]",
        "(".repeat(250) + "x" + &")".repeat(250),
    ] {
        check(&actors, &text).unwrap_or_else(|error| panic!("{text:.50}: {error}"));
    }
}

#[test]
fn seeded_broken_texts_get_an_error_or_a_meaning_but_never_a_panic() {
    let sound = [
        "s = cumsum(x - .5); max(cummax(s) - s), argmin(s[s > 0])",
        "concatenate(([0], x[1:-1:2] ** 2, A @ x))[i % 3] // -len(unique(i))",
        "m = ~isnan(x) & (i != 0); where(m, x, 1e-3)[m][:argmax(i)], scatter(x, i, 2)",
        "searchsorted(sort(f16(x)), mean(x)) + arange(1, len(x[x > 0]), 2), dot(x, i)",
    ];
    let tokens = |text: &'static str| text.split_inclusive(|c: char| !c.is_alphanumeric());
    let mut pieces = Vec::from_iter(sound.into_iter().flat_map(tokens));
    pieces.extend([
        "`",
        "\u{0}",
        "é",
        "\n",
        "1e",
        "True",
        "nan",
        "99999999999999999999999 ",
        "[]",
        "()",
    ]);
    let (actors, mut random, mut outcomes) = (ActorCache::new(&device()), seeded(16), [0; 2]);
    for _ in 0..20_000 {
        let mut text = Vec::from_iter(tokens(sound.choose(&mut random).unwrap()));
        for _ in 0..random.random_range(1..3) {
            let (at, piece) =
                (random.random_range(0..text.len()), *pieces.choose(&mut random).unwrap());
            text.splice(
                at..at + random.random_range(0..2),
                random.random_bool(0.8).then_some(piece),
            );
        }
        let outcome = check(&actors, &text.concat());
        assert!(outcome.as_ref().err().is_none_or(|error| error.kind() != "internal"));
        outcomes[usize::from(outcome.is_err())] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?}");
    assert!(actors.formula_sources().is_empty());
}
