//! Formulas that are drawn from a seed.

use std::time::Instant;

use anyhow::Result;
use cl_actors::Device;
use cl_actors_arrays::formula::{Array, Formula};
use futures::future::{BoxFuture, try_join_all};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::case::{Case, Columns, Ours};
use super::peers::compare;
use crate::harness::{Bench, median};

type Reals = Array<f32>;

/// How many endings a drawn formula can have, and how many formulas of each a sweep draws.
const ENDINGS: usize = 7;
const GROUPS: usize = 2;

/// An expression of so many operations on `x` and `y`, and its text. Its values are positive.
fn expression(random: &mut SmallRng, operations: usize, columns: [Reals; 2]) -> (Reals, String) {
    let Some(below) = operations.checked_sub(1) else {
        let column = random.random_range(0..2);
        return (columns[column], ["x", "y"][column].to_owned());
    };
    let choice = random.random_range(0..9);
    let left = if choice < 4 { random.random_range(0..=below) } else { below };
    let ((a, first), (b, second)) =
        (expression(random, left, columns), expression(random, below - left, columns));
    match choice {
        0 => (a + b, format!("({first}+{second})")),
        1 | 2 => (a * b, format!("{first}*{second}")),
        3 => (a.maximum(b), format!("maximum({first},{second})")),
        4 => (a + 0.25, format!("({first}+.25)")),
        5 => (a * 1.5, format!("{first}*1.5")),
        6 => (a.sqrt(), format!("sqrt({first})")),
        7 => (a.tanh(), format!("tanh({first})")),
        _ => (1.0 / (a + 1.0), format!("(1/({first}+1))")),
    }
}

/// Spawns a formula with one of the endings. Its text is the peers', who mask a sum with `where`.
fn draw<'a>(
    random: &mut SmallRng,
    ending: usize,
    operations: usize,
    device: &'a Device,
) -> (String, BoxFuture<'a, Result<Ours>>) {
    let (mut text, limit) = (String::new(), random.random_range(1..10) as f32 / 10.0);
    macro_rules! ending {
        ($text:literal, |$e:ident, $y:ident| $result:expr) => {{
            let body = |x: Reals, $y: Reals| {
                let ($e, written) = expression(random, operations, [x, $y]);
                text = $text.replace('E', &written).replace('T', &limit.to_string());
                // Both columns count, so that they are known to be equally long.
                let _ = x + $y;
                $result
            };
            Ours::spawn(Formula::new(body), device)
        }};
    }
    let ours = match ending {
        0 => ending!("E", |e, y| e),
        1 => ending!("sum(where(y>T,E,0))", |e, y| e.filter(y.gt(limit)).sum()),
        2 => ending!("max(E)", |e, y| e.max()),
        3 => ending!("cumsum(E)", |e, y| e.cumsum()),
        4 => ending!("(E)[y>T]", |e, y| e.filter(y.gt(limit))),
        5 => ending!("(lambda e:e/sum(e))(E)", |e, y| e / e.sum()),
        _ => ending!("(lambda e:e[1:]-e[:-1])(E)", |e, y| e.slice(1, ..) - e.slice(.., -1)),
    };
    (text, ours)
}

/// The sweep's formulas, at lengths from 1,000 to `longest`.
pub async fn sweep(bench: &Bench, seed: u64, longest: f64) -> Result<()> {
    let (mut random, mut groups) = (SmallRng::seed_from_u64(seed), Vec::new());
    for _ in 0..GROUPS {
        let cases =
            (0..ENDINGS).map(|ending| {
                let len = 10f64.powf(random.random_range(3.0..longest.log10())) as usize;
                let operations = random.random_range(1..7);
                let (text, ours) = draw(&mut random, ending, operations, &bench.device);
                async move {
                    anyhow::Ok(Case { name: text.clone(), theirs: text, ours: ours.await?, len })
                }
            });
        groups.push(try_join_all(Vec::from_iter(cases)).await?);
    }
    let longest = groups.iter().flatten().map(|case| case.len).max().unwrap_or(0);
    compare(bench, &Columns::new(bench, longest).await?, &groups).await.map(drop)
}

/// From a new formula of ten operations to its first answer, which includes its build.
pub async fn first_send(bench: &Bench) -> Result<()> {
    let (mut random, pair) =
        (SmallRng::seed_from_u64(rand::random()), Columns::new(bench, 1000).await?.first(1000)?);
    for (name, ending, operations) in [("sum of a filter", 1, 7), ("scan", 3, 9), ("filter", 4, 8)]
    {
        let mut seconds = Vec::new();
        for _ in 0..3 {
            let start = Instant::now();
            let ours = draw(&mut random, ending, operations, &bench.device).1.await?;
            ours.0(pair.clone()).await?.read().await?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        bench.row(
            "formula",
            &format!("first answer of a new {name}"),
            median(seconds),
            "a second",
            1.0,
        )?;
    }
    Ok(())
}
