//! `cl-actors devices --check`: each job once, on several tiles of data, against the host's result.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use cl_actors::Device;
use cl_actors_arrays::{ActorCache, CallContext, DataType, OPERATIONS};
use cl_actors_kernels::{Expression, Map, Operator, Select};

/// Several tiles of every job, and no multiple of any.
const LEN: usize = 300_007;

/// Whole numbers below 50 in no order.
fn numbers() -> Vec<u32> {
    (0..LEN as u32).map(|place| (place.wrapping_mul(2_654_435_761) >> 16) % 50).collect()
}

pub async fn run(device: &Device) -> Result<()> {
    let actors = ActorCache::new(device);
    let wide = if device.info().has_f64 { DataType::F64 } else { DataType::I64 };
    let mut failures = 0;
    let mut report = |job: &str, element: DataType, outcome: Result<()>| {
        failures += usize::from(outcome.is_err());
        let verdict =
            outcome.map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".to_owned());
        writeln!(io::stdout(), "{job:16} {element} {verdict}")
    };
    for element in [DataType::I32, DataType::F32, wide] {
        for operation in OPERATIONS {
            match operation.check(CallContext::unlimited(&actors), element).await {
                // It does not work in this type.
                Ok(false) => {}
                outcome => report(operation.name, element, outcome.map(drop).map_err(Into::into))?,
            }
        }
    }
    // These take C expressions, which never come by name, so they are no operations.
    report("keep_if", DataType::U32, keep_if(device).await)?;
    report("map", DataType::U32, map(device).await)?;
    report("operator", DataType::U32, operator(device).await)?;
    ensure!(failures == 0, "{failures} of the checks failed on {}", device.name());
    Ok(writeln!(io::stdout(), "PASSED on {}", device.name())?)
}

fn expression(text: &'static str) -> Expression {
    // SAFETY: this file's expressions only read their variables.
    unsafe { Expression::new(text) }
}

async fn keep_if(device: &Device) -> Result<()> {
    let select = Select::<u32>::new().keep_if(&expression("x < 20"), device).await?;
    let expected: Vec<u32> = numbers().into_iter().filter(|&x| x < 20).collect();
    compare(&select.send(numbers()).await?, &expected)
}

async fn map(device: &Device) -> Result<()> {
    let map = Map::<u32>::new(expression("x + i")).spawn(device).await?;
    let expected: Vec<u32> = numbers().into_iter().zip(0..).map(|(x, i)| x + i).collect();
    compare(&map.send(numbers()).await?, &expected)
}

async fn operator(device: &Device) -> Result<()> {
    let latest = Operator::<u32>::new(expression("b > 40 ? b : a")).inclusive_scan(device).await?;
    let mut expected = numbers();
    for k in 1..LEN {
        if expected[k] <= 40 {
            expected[k] = expected[k - 1];
        }
    }
    compare(&latest.send(numbers()).await?, &expected)
}

fn compare(found: &[u32], expected: &[u32]) -> Result<()> {
    ensure!(found.len() == expected.len(), "{} results, not {}", found.len(), expected.len());
    for (place, (found, expected)) in found.iter().zip(expected).enumerate() {
        ensure!(found == expected, "result {place} is {found}, not {expected}");
    }
    Ok(())
}
