//! `cl-actors devices --check`: each job once, on several tiles of data, against the host's result.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use cl_actors::Device;
use cl_actors_kernels::{Expression, Map, Operator, Select};
use cl_actors_service::{Client, DataType, Request, Settings, Tensor, Values, Worker, with_type};

/// Several tiles of every job, and no multiple of any.
const LEN: usize = 300_007;
const ORDER: usize = 100;

/// Whole numbers below 50, whose sums every type holds exactly.
fn numbers() -> Vec<u32> {
    (0..LEN as u32).map(|place| (place.wrapping_mul(2_654_435_761) >> 16) % 50).collect()
}

pub async fn run(device: &Device, settings: &Settings) -> Result<()> {
    let client = Client::from(Worker::new(device, settings)?);
    let wide = if device.info().has_f64 { DataType::F64 } else { DataType::I64 };
    let mut failures = 0;
    let mut report = |job: &str, element: DataType, outcome: Result<()>| {
        failures += usize::from(outcome.is_err());
        let verdict =
            outcome.map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".to_owned());
        writeln!(io::stdout(), "{job:8} {element} {verdict}")
    };
    for element in [DataType::I32, DataType::F32, wide] {
        let check = Check { client: &client, element, values: numbers() };
        report("scan", element, check.scan().await)?;
        report("reduce", element, check.reduce().await)?;
        report("sort", element, check.sort().await)?;
        report("search", element, check.search().await)?;
        if element.is_float() {
            report("matvec", element, check.matvec().await)?;
            report("eigen", element, check.eigen().await)?;
        }
    }
    report("select", DataType::U32, select(device).await)?;
    report("map", DataType::U32, map(device).await)?;
    report("operator", DataType::U32, operator(device).await)?;
    ensure!(failures == 0, "{failures} of the checks failed on {}", device.name());
    Ok(writeln!(io::stdout(), "PASSED on {}", device.name())?)
}

/// The jobs that the service has, for one element type.
struct Check<'a> {
    client: &'a Client,
    element: DataType,
    values: Vec<u32>,
}

impl Check<'_> {
    fn typed(&self, values: &[u32]) -> Result<Values> {
        let values = Values::from(values.to_vec());
        Ok(with_type!(self.element, T => values.into_vec::<T>()?.into()))
    }

    fn on_values(&self, job: &str) -> Result<Request> {
        Ok(Request::new(job).input("values", self.typed(&self.values)?))
    }

    async fn output(&self, request: Request, name: &str) -> Result<Vec<f64>> {
        Ok(self.client.call(request).await?.take(name)?.into_values().into_vec()?)
    }

    async fn expect(&self, request: Request, name: &str, expected: Vec<u32>) -> Result<()> {
        compare(&self.output(request, name).await?, &expected, 0.0)
    }

    async fn scan(&self) -> Result<()> {
        let sums =
            self.values.iter().scan(0, |sum, value| Some(std::mem::replace(sum, *sum + value)));
        self.expect(self.on_values("scan")?, "scan", sums.collect()).await
    }

    async fn reduce(&self) -> Result<()> {
        self.expect(self.on_values("reduce")?, "total", vec![self.values.iter().sum()]).await
    }

    async fn sort(&self) -> Result<()> {
        let mut order = Vec::from_iter(0..LEN as u32);
        order.sort_by_key(|&place| self.values[place as usize]);
        self.expect(self.on_values("sort")?.parameter("indices", true), "indices", order).await
    }

    async fn search(&self) -> Result<()> {
        let mut sorted = self.values.clone();
        sorted.sort_unstable();
        let below = |key: &u32| sorted.partition_point(|value| value < key) as u32;
        let request = Request::new("search")
            .input("sorted", self.typed(&sorted)?)
            .input("keys", self.typed(&self.values)?);
        self.expect(request, "lower", self.values.iter().map(below).collect()).await
    }

    async fn matvec(&self) -> Result<()> {
        let (rows, columns) = (299, 1001);
        let (matrix, x) = (&self.values[..rows * columns], &self.values[LEN - columns..]);
        let request = Request::new("matvec")
            .input("matrix", Tensor::new([rows, columns], self.typed(matrix)?)?)
            .input("vector", self.typed(x)?);
        let product = matrix.chunks(columns).map(|row| row.iter().zip(x).map(|(a, x)| a * x).sum());
        self.expect(request, "product", product.collect()).await
    }

    /// With 2 on the diagonal and 1 beside it, the eigenvalues have a closed form.
    async fn eigen(&self) -> Result<()> {
        let request = Request::new("eigen")
            .input("diagonal", self.typed(&[2; ORDER])?)
            .input("off_diagonal", self.typed(&[1; ORDER - 1])?);
        let exact = |k| 2.0 - 2.0 * (k as f64 * std::f64::consts::PI / (ORDER + 1) as f64).cos();
        let epsilon =
            if self.element == DataType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let expected: Vec<f64> = (1..=ORDER).map(exact).collect();
        compare(&self.output(request, "eigenvalues").await?, &expected, 20.0 * epsilon)
    }
}

fn expression(text: &'static str) -> Expression {
    // SAFETY: this file's expressions only read their variables.
    unsafe { Expression::new(text) }
}

async fn select(device: &Device) -> Result<()> {
    let select = Select::<u32>::new().keep_if(&expression("x < 20"), device).await?;
    let expected: Vec<u32> = numbers().into_iter().filter(|&x| x < 20).collect();
    compare(&select.send(numbers()).await?, &expected, 0.0)
}

async fn map(device: &Device) -> Result<()> {
    let map = Map::<u32>::new(expression("x + i")).spawn(device).await?;
    let expected: Vec<u32> = numbers().into_iter().zip(0..).map(|(x, i)| x + i).collect();
    compare(&map.send(numbers()).await?, &expected, 0.0)
}

async fn operator(device: &Device) -> Result<()> {
    let latest = Operator::<u32>::new(expression("b > 40 ? b : a")).inclusive_scan(device).await?;
    let mut expected = numbers();
    for k in 1..LEN {
        if expected[k] <= 40 {
            expected[k] = expected[k - 1];
        }
    }
    compare(&latest.send(numbers()).await?, &expected, 0.0)
}

fn compare(
    found: &[impl Copy + Into<f64>],
    expected: &[impl Copy + Into<f64>],
    tolerance: f64,
) -> Result<()> {
    ensure!(found.len() == expected.len(), "{} results, not {}", found.len(), expected.len());
    for (place, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        let (found, expected): (f64, f64) = (found.into(), expected.into());
        ensure!((found - expected).abs() <= tolerance, "result {place} is {found}, not {expected}");
    }
    Ok(())
}
