//! Workers behind a real `nats-server`.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use cl_actors_service::{Client, Request, ResidentKind};
use futures::future::join_all;
use futures::{StreamExt, stream};

use super::remote::{every_option_gives_the_same, with_files};
use super::{PATIENCE, Process, Served, client, configured, scan};
use crate::Folder;

/// JetStream sets the store's whole size aside on the disk.
pub const SMALL_STORE: &str = "[nats]\nstore_mib = 512\n";

const UNHURRIED: &str = "[limits]\nslow_s = 300\n";

pub struct Nats {
    pub url: String,
    pub process: Process,
    _store: Folder,
}

impl Nats {
    pub fn start(options: &str) -> Self {
        Self::on_port("-1", options)
    }

    /// On a port below those that the system hands out, so that no other test takes it in a restart.
    fn restartable() -> Self {
        let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
        let first = 20_000 + (std::process::id() % 10_000) as u16;
        Self::on_port(&(first..32_000).find(is_free).unwrap().to_string(), "")
    }

    pub fn on_port(port: &str, options: &str) -> Self {
        let store = Folder::new();
        let mut command = Command::new("nats-server");
        // Debian puts it where only root looks.
        command.env("PATH", std::env::var("PATH").unwrap_or_default() + ":/usr/sbin");
        command
            .args(["-js", "-a", "127.0.0.1", "-p", port, "-sd"])
            .arg(store.path(""))
            .args(options.split_whitespace());
        let mut process = Process::start(&mut command);
        let address = process
            .says("Listening for client connections on")
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned();
        process.says("Server is ready");
        Self { url: format!("nats://{address}"), process, _store: store }
    }

    /// Kills it, and starts another on its port with nothing stored.
    fn restart(self) -> Self {
        let Self { url, process, .. } = self;
        drop(process);
        Self::on_port(url.rsplit(':').next().unwrap(), "")
    }

    pub async fn until_nobody_answers(&self) {
        let client = client(&self.url, "").await;
        let error = client.call(scan(vec![1])).await.unwrap_err();
        assert!(
            error.kind() == "unreachable" && error.to_string().contains("no worker"),
            "{error:?}"
        );
    }

    pub fn worker(&self, folder: &Folder) -> Served {
        folder.serve(&format!("--nats {}", self.url))
    }
}

/// Checks the answer, and gives who sent it.
pub async fn scan_of(client: &Client, value: i64, len: usize) -> String {
    let mut response = client.call(scan(vec![value; len])).await.unwrap();
    let sums = response.take("scan").unwrap().into_values().into_vec::<i64>().unwrap();
    assert!(sums.into_iter().eq((0..len as i64).map(|index| index * value)));
    response.origin.worker.clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_request_is_answered_though_workers_die_and_freeze_and_nats_restarts() {
    let (folder, nats) = (configured(&[UNHURRIED, SMALL_STORE].concat()), Nats::restartable());
    let [killed, frozen, last] = [(); 3].map(|()| nats.worker(&folder));
    // On a loaded machine a live worker can seem silent too.
    let client = client(&nats.url, &[UNHURRIED, "[client]\nattempts = 40"].concat()).await;

    let mut answers = stream::iter(0..10_000)
        .map(|n| scan_of(&client, n, 1 + n as usize % 50))
        .buffer_unordered(100)
        .enumerate();
    let mut workers = BTreeSet::new();
    while let Some((count, worker)) = answers.next().await {
        workers.insert(worker);
        match count {
            3000 => killed.process.signal("KILL"),
            6000 => frozen.process.signal("STOP"),
            _ => {}
        }
    }
    assert!(workers.contains(&last.worker) && workers.len() > 1);
    assert_eq!(scan_of(&client, 3, 100_000_000 / 8).await, last.worker);

    let mut under_way =
        Box::pin(stream::iter(0..200).map(|n| scan_of(&client, n, 10)).buffer_unordered(20));
    under_way.next().await;
    let _nats = nats.restart();
    assert_eq!(under_way.count().await, 199);
    assert_eq!(scan_of(&client, 2, 1 << 20).await, last.worker);

    // One that thaws has lost nothing but time.
    frozen.process.signal("CONT");
    drop(last);
    let thawed = async {
        while !client
            .call(scan(vec![1]))
            .await
            .is_ok_and(|response| response.origin.worker == frozen.worker)
        {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, thawed).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_handle_finds_its_worker_or_is_a_clear_error() {
    let (folder, nats) = (configured("[nats]\nstore_mib = 6"), Nats::start(""));
    nats.until_nobody_answers().await;
    let mut workers = vec![nats.worker(&folder), nats.worker(&folder)];
    let client = client(&nats.url, "[client]\nsilence_s = 300\nattempts = 12").await;
    let handle = client.upload(ResidentKind::Sorted, vec![1i64, 5, 9]).await.unwrap();
    let search =
        Request::new("search").parameter("sorted", handle.as_str()).input("keys", vec![9i64]);
    let mut homes = BTreeSet::new();
    for _ in 0..20 {
        let mut response = client.call(search.clone()).await.unwrap();
        assert_eq!(response.take("lower").unwrap(), vec![2u64].into());
        homes.insert(response.origin.worker.clone());
    }
    let [mut home] = <[Served; 1]>::try_from(
        workers.extract_if(.., |served| homes.contains(&served.worker)).collect::<Vec<_>>(),
    )
    .ok()
    .unwrap();

    for _ in 0..10 {
        let upload =
            Request::new("upload").input("sorted", vec![5i64]).parameter("beside", handle.as_str());
        assert_eq!(client.call(upload).await.unwrap().origin.worker, home.worker);
    }

    home.process.signal("TERM");
    assert_eq!(home.process.exit_code(), Some(0));
    let error = client.call(search.clone()).await.unwrap_err();
    assert!(error.kind() == "not_found" && error.to_string().contains("is gone"), "{error:?}");
    let error = client.call(search.parameter("sorted", "a.> b\r\nPUB")).await.unwrap_err();
    assert!(error.to_string().contains("is no handle"), "{error:?}");

    let error = client.call(scan(vec![0; 1 << 20])).await.unwrap_err();
    assert!(
        error.kind() == "too_large" && error.to_string().contains("nats.store_mib"),
        "{error:?}"
    );
    // Writers that race for the room, or are cut short, leave nothing behind.
    let hurried = (1..=8).map(|ms| scan(vec![1; 200_000]).timeout(Duration::from_millis(ms)));
    let without_reply = |request: Request| client.call(request.parameter("op", "none"));
    let burst = hurried.chain(vec![scan(vec![1; 200_000]); 8]).map(without_reply);
    assert!(join_all(burst).await.iter().all(Result::is_err));
    // Each would fill the store, if its frames were left there.
    for _ in 0..3 {
        assert_eq!(scan_of(&client, 1, 200_000).await, workers[0].worker);
    }
}

#[test]
fn a_front_and_the_command_line_reach_a_group_with_credentials() {
    let folder = with_files();
    let toml = [&folder.text("service.toml"), SMALL_STORE].concat();
    let (folder, mut nats) =
        (folder.and("service.toml", toml), Nats::start("--user ann --pass se/cret"));
    folder
        .run(&format!("scan three --remote {}", nats.url))
        .fails(&["cannot connect to NATS", "authorization"]);
    let wrong =
        folder.run(&format!("scan three --remote {}", nats.url.replace("//", "//ann:guess@")));
    assert!(wrong.code == Some(1) && !wrong.stderr.contains("guess"), "{}", wrong.stderr);
    nats.url = nats.url.replace("//", "//ann:se%2Fcret@");

    let front = folder.serve(&format!("--remote {}", nats.url));
    assert_eq!(front.ask("GET /v2/health/ready", "", b"").0, 503);
    folder.run(&format!("scan long.npy --remote {}", nats.url)).fails(&["no worker"]);
    let workers = [nats.worker(&folder), nats.worker(&folder)];
    super::until(|| (front.ask("GET /v2/health/ready", "", b"").0 == 200).then_some(()));
    folder.real_clients(&front);
    every_option_gives_the_same(&folder, &nats.url);
    assert!(workers.iter().chain([&front]).all(|served| !served.process.log().contains("cret")));
}
