//! More requests than the limits allow, with the process's memory and launches in view.

use cl_actors_service::{Error, Request};
use futures::future::join_all;
use serde_json::json;

use super::nats::Nats;
use super::{client, configured};

const LAUNCHES: &str = "cl_actors_device_launches_total";

#[tokio::test(flavor = "multi_thread")]
async fn under_overload_memory_stays_near_its_limit_and_no_work_is_wasted() {
    const LIMIT_MIB: u64 = 32;
    let folder = configured(&format!("[limits]\nin_flight_mib = {LIMIT_MIB}\nslow_s = 300"));
    let served = folder.serve("--device portable");
    let client = client(&served.url, "[client]\nattempts = 1\n[limits]\nslow_s = 300").await;
    let sort = |len: u32| {
        let values = Vec::from_iter((0..len).map(|place| place.wrapping_mul(2_654_435_761)));
        Request::new("sort").input("values", values).parameter("indices", true)
    };
    // One small sort builds the kernels, and shows how many launches a sort takes.
    let before = served.metric(LAUNCHES);
    client.call(sort(200_000)).await.unwrap();
    let (idle, launches_each) = (served.memory("VmRSS"), served.metric(LAUNCHES) - before);
    std::fs::write(format!("/proc/{}/clear_refs", served.process.child.id()), "5").unwrap();

    // The sizes differ, so that few buffers can be used again.
    let caller = async |number: u32| {
        let (request, mut answered, mut refused) = (sort(75_000 + 37_500 * number), 0, 0);
        while answered < 2 {
            match client.call(request.clone()).await {
                Ok(_) => answered += 1,
                Err(Error::Busy(_)) => refused += 1,
                Err(error) => panic!("{error:?}"),
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        refused
    };
    let refused: usize = join_all((0..12).map(caller)).await.into_iter().sum();
    let peak = served.memory("VmHWM");
    println!("24 sorts were answered and {refused} refused; {idle} MiB idle, {peak} MiB at most");
    assert!(refused > 0);
    assert_eq!(served.metric(LAUNCHES) - before, launches_each * 25.0);
    assert!(peak <= idle + LIMIT_MIB * 3 / 2);
}

#[test]
fn a_request_whose_work_or_answer_cannot_fit_is_refused_before_any_launch() {
    let folder = configured("[limits]\nin_flight_mib = 4");
    let served = folder.serve("--device portable");
    let launches = served.metric(LAUNCHES);
    let ask = |model: &str, input: &str, len: usize, parameters| {
        let input =
            json!({"name": input, "datatype": "FP32", "shape": [len], "data": vec![1; len]});
        let body = json!({"inputs": [input], "parameters": parameters}).to_string();
        served.ask(&format!("POST /v2/models/{model}/infer"), "", body.as_bytes())
    };
    for (model, input, len, parameters) in [
        ("sort", "values", 150_000, json!({"indices": true, "binary_data_output": true})),
        ("scan", "values", 150_000, json!({})),
        ("softmax", "scores", 150_000, json!({})),
    ] {
        let (status, body) = ask(model, input, len, parameters);
        assert!(status == 413 && String::from_utf8(body).unwrap().contains("in_flight_mib"));
        assert_eq!(served.metric(LAUNCHES), launches, "{model}");
    }
    assert_eq!(ask("softmax", "scores", 150_000, json!({"binary_data_output": true})).0, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_that_could_not_get_back_through_nats_is_refused_before_any_launch() {
    let (folder, nats) = (configured("[nats]\nstore_mib = 8"), Nats::start(""));
    let worker = folder.serve(&format!("--device portable --nats {}", nats.url));
    let small = configured("[limits]\nin_flight_mib = 2");
    let front = small.serve(&format!("--remote {}", nats.url));
    // The sums of bytes take eight times as much room as those do.
    let sums = |len| Request::new("scan").input("values", vec![1u8; len]);
    for (url, len, cause) in
        [(&nats.url, 2 << 20, "nats.store_mib"), (&front.url, 1 << 19, "in_flight_mib")]
    {
        let (client, launches) = (client(url, "").await, worker.metric(LAUNCHES));
        let error = client.call(sums(len)).await.unwrap_err();
        assert!(error.kind() == "too_large" && error.to_string().contains(cause), "{error:?}");
        assert_eq!(worker.metric(LAUNCHES), launches);
        let answer = client.call(sums(len / 3)).await.unwrap().take("scan").unwrap();
        assert_eq!(answer.shape(), [len / 3]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn overload_is_refused_and_leaves_the_memory_flat() {
    let folder = configured("[limits]\nin_flight_requests = 16\nslow_s = 300");
    let served = folder.serve("--device portable");
    let client = client(&served.url, "[client]\nattempts = 1\n[limits]\nslow_s = 300").await;
    // 256 KiB, which take far longer to solve than to send.
    let order = 1 << 15;
    let request = Request::new("eigen")
        .input("diagonal", vec![0f32; order])
        .input("off_diagonal", vec![1f32; order - 1])
        .parameter("range", "..16");
    let expected = client.call(request.clone()).await.unwrap().outputs;

    let caller = async |requests| {
        let mut answered = 0;
        for _ in 0..requests {
            match client.call(request.clone()).await {
                Ok(response) => {
                    assert_eq!(response.outputs, expected);
                    answered += 1;
                }
                Err(error) => assert!(matches!(error, Error::Busy(_)), "{error:?}"),
            }
        }
        answered
    };
    let round = async |requests| {
        join_all((0..256).map(|_| caller(requests))).await.into_iter().sum::<usize>()
    };
    round(4).await;
    let before = served.memory("VmRSS");
    let answered = round(16).await;
    let after = served.memory("VmRSS");
    println!("{answered} of 4096 were answered; {before} MiB, then {after} MiB");
    assert!((1..4096).contains(&answered));
    // A GiB has come in meanwhile.
    assert!(after < before + 128);
}
