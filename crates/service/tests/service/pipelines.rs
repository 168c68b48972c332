//! Users' own pipelines.

use cl_actors_service::{Client, Error, Request, ResidentKind, Settings, Tensor, Worker};
use tempfile::TempDir;

use crate::{Served, device, fails, output, relaxed};

pub const FILL: &str = r#"
[pipelines.own]
inputs = [{ name = "x", type = "f32", shape = ["n"] }]
parameters = [{ name = "count", type = "u32" }]
require = ["count <= n"]
work = "n * n"
outputs = ["y"]

[[pipelines.own.steps]]
file = "kernels.cl"
kernel = "fill"
options = "-D FACTOR=1"
range = ["n"]
local = [1]
arguments = [
  { role = "input", name = "x" },
  { role = "scalar", type = "u32", value = "count" },
  { role = "output", name = "y", type = "f32", shape = ["len(x)"] },
  { role = "scratch", type = "f32", len = "n" },
]
"#;

const CHAIN: &str = r#"
data.weights = { file = "unread", kind = "matrix" }

[pipelines.own]
version = "2.1"
inputs = [
  { name = "table", type = "f32", shape = ["rows", 2], default = "weights" },
  { name = "x", type = "f32", shape = [2] },
  { name = "beside", type = "f32", shape = ["rows - 1"] },
]
parameters = [{ name = "start", type = "f32", default = 0.5 }]
outputs = ["sums", "places", "spectrum", "is_there"]
steps = [
  { file = "kernels.cl", kernel = "add_first", options = "-D FACTOR=10", range = ["rows", 2], local = [1, 2], arguments = [{ role = "in_out", name = "table" }, { role = "local", type = "f32", len = 1 }] },
  { job = "matvec", inputs = { matrix = "table", vector = "x" }, outputs = { product = "product" } },
  { job = "sort", parameters = { indices = true }, inputs = { values = "product" }, outputs = { sorted = "sorted", indices = "places" } },
  { job = "scan", computed = { init = "2 * start" }, inputs = { values = "sorted" }, outputs = { scan = "sums" } },
  { job = "eigen", inputs = { diagonal = "sums", off_diagonal = "beside" }, outputs = { eigenvalues = "spectrum" } },
  { job = "search", inputs = { sorted = "sums", keys = "x" }, outputs = { found = "is_there" } },
]
"#;

pub fn configured(toml: &str) -> (TempDir, Settings) {
    try_configured(toml).unwrap()
}

pub fn try_configured(toml: &str) -> Result<(TempDir, Settings), Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernels.cl"), include_str!("kernels.cl")).unwrap();
    std::fs::write(folder.path().join("own.toml"), toml).unwrap();
    let mut settings = relaxed(Settings::from_file(folder.path().join("own.toml"))?);
    // SAFETY: the tests' kernels stay inside their buffers in every request that the tests send.
    unsafe { settings.trust_kernels() };
    Ok((folder, settings))
}

fn fill(len: usize, count: u32) -> Request {
    Request::new("own").input("x", vec![6f32; len]).parameter("count", count)
}

#[test]
fn a_kernel_step_is_refused_unless_the_settings_are_trusted() {
    let (folder, _) = configured(FILL);
    let untrusted = Settings::from_file(folder.path().join("own.toml")).unwrap();
    fails(Worker::new(&device(), &untrusted), "invalid", "trust_kernels");
}

#[tokio::test]
async fn a_kernel_that_leaves_gaps_shows_nothing_of_an_earlier_caller() {
    let (_folder, settings) = configured(FILL);
    let Served { client, .. } = Served::start(&settings).await;
    for len in [100, 50_000] {
        assert_eq!(output::<f32>(client.call(fill(len, len as u32)).await, "y"), vec![7.0; len]);
        let y = output::<f32>(client.call(fill(len, 1)).await, "y");
        assert!(y[0] == 7.0 && y[1..].iter().all(|&value| value == 0.0));
    }
}

#[tokio::test]
async fn a_request_must_be_what_the_definition_asks_for() {
    let (_folder, settings) = configured(FILL);
    let Served { client, .. } = Served::start(&settings).await;
    let with_x = |x: Tensor| Request::new("own").input("x", x).parameter("count", 1);
    for (request, kind, cause) in [
        (fill(2, 3), "invalid", "`count <= n` must hold, but count = 3, n = 2"),
        (fill(2, 0).parameter("count", "0) {}"), "invalid", "must be a number that u32 can hold"),
        (fill(2, 0).parameter("count", -1), "invalid", "u32"),
        (fill(2, 0).parameter("options", "-D FACTOR=2"), "invalid", "no parameter \"options\""),
        (Request::new("own").input("x", vec![1f32]), "invalid", "count is missing"),
        (with_x(Tensor::new([1, 2], vec![1f32; 2]).unwrap()), "invalid", "shape [`n`]"),
        (with_x(vec![0.1f64].into()), "invalid", "x: f32 cannot hold the value 0.1"),
        (fill(70_000, 0), "too_large", "limits.work"),
        (fill(1, 1).version("1"), "not_found", "version"),
    ] {
        fails(client.call(request).await, kind, cause);
    }
    assert_eq!(output::<f32>(client.call(with_x(vec![2i64].into())).await, "y"), [3.0]);
    assert!(output::<f32>(client.call(fill(0, 0)).await, "y").is_empty());
}

#[tokio::test]
async fn kernels_chain_with_every_job_and_leave_resident_data_as_it_is() {
    let (_folder, settings) = configured(CHAIN);
    let worker = Worker::new(&device(), &settings).unwrap();
    worker
        .keep("weights", ResidentKind::Matrix, Tensor::new([2, 2], vec![2f32, 0., 1., 0.]).unwrap())
        .await
        .unwrap();
    worker.warm().await.unwrap();
    let client = Client::from(worker);
    let request =
        |beside: Vec<f32>| Request::new("own").input("x", vec![1f32, 2.]).input("beside", beside);
    for _ in 0..2 {
        // The table becomes [[22, 20], [11, 10]], and its product [62, 31].
        let response = client.call(request(vec![0.0])).await;
        assert_eq!(response.as_ref().unwrap().origin.version, "2.1");
        assert_eq!(output::<f32>(response.clone(), "sums"), [1.0, 32.0]);
        assert_eq!(output::<u64>(response.clone(), "places"), [1, 0]);
        assert_eq!(output::<u32>(response.clone(), "is_there"), [1, 0]);
        let spectrum = output::<f32>(response, "spectrum");
        assert!((spectrum[0] - 1.0).abs() + (spectrum[1] - 32.0).abs() < 1e-4, "{spectrum:?}");
    }
    fails(client.call(request(vec![0.0; 2])).await, "invalid", "which here is [1], but has [2]");
    fails(client.delete("weights").await, "invalid", "a handle that upload gave");
}

#[tokio::test]
async fn a_pipeline_keeps_its_name_when_an_operation_has_it_too() {
    let (_folder, settings) = configured(&FILL.replace("pipelines.own", "pipelines.select"));
    let client = Client::from(Worker::new(&device(), &settings).unwrap());
    let request = Request::new("select").input("x", vec![6f32]).parameter("count", 1);
    assert_eq!(output::<f32>(client.call(request).await, "y"), [7.0]);
}

#[tokio::test]
async fn a_status_fails_the_request_whichever_outputs_are_asked_for() {
    let guard = r#"
        [[pipelines.own.steps]]
        file = "kernels.cl"
        kernel = "refuse_negative"
        options = "-D FACTOR=1"
        range = ["n"]
        arguments = [
          { role = "input", name = "x" },
          { role = "output", name = "unused", type = "f32", shape = [1] },
          { role = "status", message = "value {} is negative" },
        ]"#;
    let (_folder, settings) = configured(&[FILL, guard].concat());
    let client = Client::from(Worker::new(&device(), &settings).unwrap());
    let with_x = |x: Vec<f32>| Request::new("own").input("x", x).parameter("count", 2).output("y");
    assert_eq!(output::<f32>(client.call(with_x(vec![4.0, 1.0])).await, "y"), [5.0, 2.0]);
    fails(client.call(with_x(vec![4.0, -1.0])).await, "invalid", "value 2 is negative");
}

#[tokio::test]
async fn a_mistake_in_a_definition_is_found_at_the_start() {
    let start = async |toml: &str| {
        let (_folder, settings) = try_configured(toml)?;
        Worker::new(&device(), &settings)?.warm().await
    };
    for (good, written, mistake, cause) in [
        (FILL, "count <= n", "count <= m", "m is no size or parameter"),
        (FILL, "count <= n", "count <=", "a number or a name"),
        (FILL, "len(x)", "len(y)", "step 1: `len(y)`: there is no array y"),
        (FILL, "outputs = [\"y\"]", "outputs = [\"z\"]", "outputs: there is no array z"),
        (FILL, "name = \"y\"", "name = \"x\"", "the name x is taken"),
        (FILL, "name = \"count\"", "name = \"timeout\"", "belongs to the protocol"),
        (FILL, "pipelines.own", "pipelines.scan", "built in"),
        (FILL, "pipelines.own", "pipelines.\"a/b\"", "letters"),
        (FILL, "type = \"u32\" }", "type = \"u8\" }", "one of u32"),
        (CHAIN, "indices = true", "indices = true, chunk = 'more'", "chunk"),
        (FILL, "range =", "rang =", "rang"),
        (FILL, "\"scratch\"", "\"scrap\"", "scrap"),
        (FILL, "local = [1]", "local = [1, 1]", "as many sizes"),
        (FILL, "local = [1]", "local = [0]", "each of the sizes tried"),
        (FILL, "kernel =", "kernal =", "kernal"),
        (FILL, "kernels.cl", "missing.cl", "missing.cl"),
        (FILL, "-D FACTOR=1", "", "FACTOR"),
        (FILL, "type = \"u32\", value", "type = \"u64\", value", "argument 1"),
        (CHAIN, "\"matvec\"", "\"gemm\"", "no job \"gemm\""),
        (CHAIN, "vector = \"x\"", "x = \"x\"", "matrix, vector"),
        (CHAIN, "indices = true", "indices = 1", "true or false"),
        (CHAIN, "indices = true", "", "gives no indices"),
        (CHAIN, "init =", "start =", "no parameter start"),
        (CHAIN, "default = \"weights\"", "default = \"other\"", "no [data.other]"),
    ] {
        assert!(good.contains(written));
        fails(start(&good.replace(written, mistake)).await, "invalid", cause);
    }
}

#[tokio::test]
async fn arithmetic_follows_c_and_stays_exact() {
    let holds = async |requirement: &str| {
        let (_folder, settings) = try_configured(&FILL.replace("count <= n", requirement))?;
        Client::from(Worker::new(&device(), &settings)?).call(fill(10, 7)).await
    };
    for (text, value) in [
        ("n - 2 - 3 * 2", "2"),
        ("(n - 2) * -count", "-56"),
        ("n / 4 + n % 4", "4"),
        ("n / 4.0 + 5e-1", "3"),
        ("ceil_div(n, 4) + ceil_div(-n, 4)", "1"),
        ("round_up(n, 8) + round_up(16, 8)", "32"),
        ("min(n, 3) + 2 * max(n, 3)", "23"),
        ("(n + 1 <= 11) + (n < 10) + (n >= 11)", "1"),
        ("(9007199254740993 > 9007199254740992)", "1"),
    ] {
        holds(&format!("{text} == {value}")).await.expect(text);
        fails(holds(&format!("{text} != {value}")).await, "invalid", "must hold");
    }
    for (text, cause) in [
        ("n n", "an operator"),
        ("(n", "is wanted"),
        ("sqrt(n)", "not one of"),
        ("1 < n < 5", "chain"),
        ("1x", "no number"),
        ("né", "no size or parameter"),
        ("n / (n - 10)", "divides by zero"),
        ("99999999999999999999 * 99999999999999999999", "overflows"),
    ] {
        fails(holds(text).await, "invalid", cause);
    }
}

#[tokio::test]
async fn the_version_follows_the_definition_and_its_source() {
    let version = async |toml: &str, more_source: &str| {
        let (folder, settings) = configured(toml);
        std::fs::write(
            folder.path().join("kernels.cl"),
            [include_str!("kernels.cl"), more_source].concat(),
        )
        .unwrap();
        Client::from(Worker::new(&device(), &settings).unwrap())
            .describe("own")
            .await
            .unwrap()
            .versions
    };
    let first = version(FILL, "").await;
    assert_eq!(first, version(&format!("# A comment\n{FILL}"), "").await);
    assert_ne!(first, version(&FILL.replace("FACTOR=1", "FACTOR=2"), "").await);
    assert_ne!(first, version(FILL, "\n").await);
}
