//! Formulas become the fewest actors.

use cl_actors_arrays::{ActorCache, DataType, Outline, Parameters, TextFormula};
use cl_actors_tests::device;

#[test]
fn formulas_become_these_actors() {
    let actors = ActorCache::new(&device());
    for (text, expected) in [
        ("sum((x * y)[x > 0.5])", "reduce"),
        ("sum(x), min(x), max(x), sum(x * x)", "reduce"),
        ("sqrt(mean(x * x)), len(x[x > 0]) / len(x), any(x < 0)", "reduce"),
        ("cumsum(x * y)", "scan"),
        ("s = cumsum(x - 0.5); max(cummax(s) - s)", "scan+reduce"),
        ("(x * y)[x > 0.5]", "select"),
        ("m = x > 0.5; x[m], y[m] * 2, sum(y[m])", "select+reduce"),
        ("cumsum((x * y)[x > 0.5])", "scan+select"),
        ("z = x[x > 0]; mean(z[z < 1])", "reduce"),
        ("e = exp(x - max(x)); e / sum(e)", "reduce reduce map"),
        ("cumsum(x[i] * 2) + 1", "scan"),
        ("concatenate((x[1:] - x[:-1], y)) * arange(2 * len(x) - 1)", "map"),
        ("z = x + 2 * y; z, dot(z, z)", "reduce"),
        ("s = cumsum(x); s / max(s)", "scan+reduce map"),
        ("cumsum(cumsum(cumsum(x)))", "scan scan"),
        ("sum(x), sum(y)", "reduce reduce"),
        ("sum(x), sum(y), sum(x * y)", "reduce"),
        ("x[x > 0], x[x < 0]", "select select"),
        ("cumsum(y[argsort(-x)])", "map sort scan"),
        ("sum(scatter(x, i, y))", "scatter reduce"),
    ] {
        let formula: TextFormula = text.parse().unwrap();
        let type_of = |name| if name == "i" { DataType::I64 } else { DataType::F32 };
        let outlines =
            formula.names().map(|name| (name, Outline::on_device(type_of(name), vec![100])));
        let lines = formula
            .check(&actors, &Vec::from_iter(outlines), &Parameters::default())
            .unwrap()
            .explain();
        let names = Vec::from_iter(lines.iter().map(|line| line.split_once(':').unwrap().0));
        assert!(lines.iter().all(|line| !line.contains(").")), "an inner name shows: {lines:?}");
        assert_eq!(names.join(" "), expected, "{text}: {lines:?}");
    }
    assert!(actors.formula_sources().is_empty(), "checking a formula builds nothing");
}
